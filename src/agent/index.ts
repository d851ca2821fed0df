export type {
  Agent,
  AgentOptions,
  AgentState,
  Connection,
  Handler,
  HandlerContext,
  Handlers,
  HeldMessage,
  OutgoingMessage,
  ReceivedMessage,
} from './api.ts';
export { type MessageType, OPERATIONS, type Operation } from './connections/payload.ts';
export { createAgent } from './create-agent.ts';
export { AgentError, type AgentErrorCode } from './errors.ts';
