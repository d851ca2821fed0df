import { primitives } from '#primitives';
import type { PublicKey, SecretKey } from './keys.ts';

export const ANONCRYPT = 'ECDH-ES+A256KW';
export const AUTHCRYPT = 'ECDH-1PU+A256KW';

/**
 * The two forms of ECDH-1PU. The standard form (draft 4) binds the content tag into the key derivation and allows
 * only A256CBC-HS512. Draft 3, which Veramo speaks, has no tag there, no `apu` or `apv`, and takes any cipher.
 */
export type Dialect = 'standard' | 'draft3';

export interface Derivation {
  alg: typeof ANONCRYPT | typeof AUTHCRYPT;
  ephemeralSecret: Uint8Array;
  staticSecret: Uint8Array | undefined;
  apu: Uint8Array;
  apv: Uint8Array;
  tag: Uint8Array | undefined;
}

export const EMPTY = new Uint8Array(0);

const uint32 = (value: number) => Uint8Array.of(value >>> 24, value >>> 16, value >>> 8, value);
const sized = (bytes: Uint8Array) => [uint32(bytes.length), bytes];

/** The Concat KDF of RFC 7518, section 4.6.2. One round of SHA-256 gives the whole 256-bit wrapping key. */
export function deriveWrappingKey({ alg, ephemeralSecret, staticSecret, apu, apv, tag }: Derivation): Uint8Array {
  return primitives.sha256(
    primitives.concat([
      uint32(1),
      ephemeralSecret,
      staticSecret ?? EMPTY,
      ...sized(primitives.toUtf8(alg)),
      ...sized(apu),
      ...sized(apv),
      uint32(256),
      ...(tag ? sized(tag) : []),
    ]),
  );
}

/** An entry lives only as long as both of its keys, so the resolver's cache bounds this one too. */
const staticSecrets = new WeakMap<SecretKey, WeakMap<PublicKey, Uint8Array>>();

/** The agreement of two long-lived keys, which is the same for every envelope between them. */
export function staticSecretOf(own: SecretKey, peer: PublicKey): Uint8Array {
  let byPeer = staticSecrets.get(own);
  if (!byPeer) {
    byPeer = new WeakMap();
    staticSecrets.set(own, byPeer);
  }
  let secret = byPeer.get(peer);
  if (!secret) {
    secret = new Uint8Array(primitives.agree(own, peer));
    byPeer.set(peer, secret);
  }
  return secret;
}
