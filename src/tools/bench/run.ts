import { once, setMaxListeners } from 'node:events';
import { DIDCOMM_VERSIONS, type ForwardRoute } from '../accounts/account.ts';
import { findTarget } from '../accounts/find-target.ts';
import { Http } from '../http.ts';
import { timeAgreement } from './agreement.ts';
import { type Deletable, deleteAccounts } from './clean-up.ts';
import { checkMachine } from './connections.ts';
import { PacedEnrolment } from './enrolment.ts';
import { evaluate, type Result } from './evaluate.ts';
import { figuresOf } from './figures.ts';
import { Latencies } from './latencies.ts';
import { Ledger } from './ledger.ts';
import { Load } from './load.ts';
import { LoadAgent } from './load-agent.ts';
import { checkScenario, type Options } from './options.ts';
import { usageReader } from './process-tree.ts';
import type { Progress } from './progress.ts';
import { forEach, type RunState } from './run-state.ts';
import { disconnect, scenarios } from './scenarios.ts';
import { forwardSender, sendKeySender } from './senders.ts';
import { StartedRelay } from './started-relay.ts';

const REQUESTS_AT_ONCE = 32;
const MAX_KINDS_OF_FAULT = 20;

/** One whole run. However it ends, it leaves no process, folder or connection behind, and deletes its accounts. */
export async function runBench(options: Options, progress: Progress, interrupt: AbortSignal): Promise<Result> {
  await checkMachine(options);
  interrupt.throwIfAborted();
  const over = new AbortController();
  const signal = AbortSignal.any([interrupt, over.signal]);
  setMaxListeners(0, signal);
  const relay = options.target === undefined ? new StartedRelay(options) : undefined;
  const http = new Http(options.timeout * 1000);
  const toDelete: Deletable[] = [];
  // This begins at once after Ctrl-C, because closing the connections is what ends a request that gets no answer.
  const cleanedUp = once(signal, 'abort')
    .then(() => deleteAccounts(toDelete, progress))
    .then(() => http.close());
  try {
    progress.phase(relay ? 'Starting a relay' : 'Finding the mediator');
    return await runScenario(await startRun({ options, progress, signal, http, toDelete }, relay), relay);
  } finally {
    over.abort();
    await cleanedUp;
    progress.clear();
    await relay?.stop();
  }
}

async function startRun(
  given: Pick<RunState, 'options' | 'progress' | 'signal' | 'http' | 'toDelete'>,
  relay?: StartedRelay,
): Promise<RunState> {
  const { options, signal, http } = given;
  const timeoutMs = options.timeout * 1000;
  const address = relay ? await relay.listening(signal) : String(options.target);
  const protocol = DIDCOMM_VERSIONS.find((version) => version === options.protocol);
  const enrolToken = relay?.enrolToken ?? options.enrolToken;
  const mediator = await findTarget(address, http, { protocol, enrolToken });
  checkScenario(options.scenario, mediator.version);
  const latencies = new Latencies();
  const ledger = new Ledger(latencies, timeoutMs);
  const usage = usageReader(relay ? [relay.pid, ...options.pid] : options.pid);
  const warnings = new Set(relay?.warnings(options.pid));
  const faults: RunState['faults'] = {};
  const fault = (error: unknown) => {
    const { message } = error as Error;
    const kind = message in faults || Object.keys(faults).length < MAX_KINDS_OF_FAULT ? message : 'Other faults';
    faults[kind] = (faults[kind] ?? 0) + 1;
  };
  return { ...given, timeoutMs, mediator, enrolToken, latencies, ledger, usage, warnings, faults, fault };
}

async function runScenario(run: RunState, relay?: StartedRelay): Promise<Result> {
  const agreementBefore = timeAgreement();
  const baseline = await run.usage();
  run.cleansUp = await needsCleanUp(run, relay);
  const { agents, load } = await enrol(run);
  const measurement = await scenarios[run.options.scenario](run, agents, load);
  await drainQueues(run, agents, load);
  run.signal.throwIfAborted();
  const agreementMicros = Math.min(agreementBefore, timeAgreement());
  return evaluate(figuresOf(run, measurement, agreementMicros, baseline, relay), [...run.warnings]);
}

/** An embedded Redis is removed whole. The mediator is asked before the load, which could make it refuse the query. */
async function needsCleanUp({ mediator, progress, toDelete }: RunState, relay?: StartedRelay): Promise<boolean> {
  if (relay && !relay.hasExternalStore) return false;
  const asker = mediator.newAccount();
  if (await asker.announcesDeletion()) {
    // A v1 handshake with an enrolment token makes an account.
    if (asker.connect) toDelete.push(asker);
    return true;
  }
  progress.note("The mediator announces no way to delete an account, so the bench's accounts will stay");
  return false;
}

async function enrol(run: RunState): Promise<{ agents: LoadAgent[]; load: Load }> {
  const agents: LoadAgent[] = [];
  run.signal.addEventListener('abort', () => disconnect(agents));
  const routes = new Map<LoadAgent, ForwardRoute>();
  const enrolment = new PacedEnrolment(run);
  await forEach(run, 'Enrolling', Array.from({ length: run.options.agents }), REQUESTS_AT_ONCE, async () => {
    const agent = new LoadAgent(run, agents.length);
    agents.push(agent);
    if (run.cleansUp) run.toDelete.push(agent.account);
    routes.set(agent, await enrolment.enrol(agent.account));
    await agent.account.updateKeys('add', agent.keys);
  });
  run.unansweredAcknowledgements = !(await (agents[0] as LoadAgent).answersAcknowledgements());
  if (run.unansweredAcknowledgements && run.options.scenario !== 'live4') {
    run.warnings.add('The mediator does not answer acknowledgements, so this cycle has no status');
  }
  const sender = run.options.scenario === 'sendkey' ? await sendKeySender(run) : forwardSender(run, routes);
  return { agents, load: new Load(run, agents, sender) };
}

/** Empties every queue over HTTP, to tell stalled messages from lost ones and to find undeleted acknowledged ones. */
async function drainQueues(run: RunState, agents: LoadAgent[], load: Load): Promise<void> {
  if (run.unansweredAcknowledgements) {
    await forEach(run, 'Closing the sockets', agents, REQUESTS_AT_ONCE, (agent) => agent.flush()).catch(run.fault);
  }
  disconnect(agents);
  run.ledger.startFinalDrain();
  const emptied = new Set<LoadAgent>();
  await forEach(run, 'Checking the queues', agents, REQUESTS_AT_ONCE, async (agent) => {
    if (await agent.drain()) emptied.add(agent);
  }).catch(run.fault);
  run.ledger.close((serial) => emptied.has(load.recipientOf(serial)));
}
