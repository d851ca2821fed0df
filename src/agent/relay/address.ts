/** Where to post mail. Two addresses with one key are one relay, whatever their URLs. */
export interface Address {
  url: string;
  /** A digest of the relay's agreement key. */
  relayKey?: string;
}

/** The base URL of a relay, given that or its endpoint, socket or invitation link. Undefined for anything else. */
export function relayUrl(text: unknown): string | undefined {
  const written = String(text).trim().replace(/^ws/i, 'http');
  if (!URL.canParse(written)) return undefined;
  const { protocol, origin, pathname, username, password } = new URL(written);
  if (!['http:', 'https:'].includes(protocol) || username || password) return undefined;
  return origin + pathname.replace(/(\/(didcomm|invitation))?\/?$/, '');
}
