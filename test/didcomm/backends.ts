import { vi } from 'vitest';
import { primitives as noble } from '../../src/didcomm/primitives/noble.ts';
import { openssl } from '../../src/didcomm/primitives/openssl.ts';
import { loadSodium, withSodium } from '../../src/didcomm/primitives/sodium.ts';

/** A fresh copy of the envelope layer that runs on the given primitives. */
async function layerOn(name, primitives) {
  vi.resetModules();
  vi.doMock('../../src/didcomm/primitives/node.ts', () => ({ primitives }));
  const { toBase64url } = await import('../../src/didcomm/encoding.ts');
  if (toBase64url !== primitives.toBase64url) throw new Error(`The envelope layer is not running on ${name}`);
  const layer = await import('../../src/didcomm/index.ts');
  const { readDocument } = await import('../../src/didcomm/document.ts');
  const { openSigned } = await import('../../src/didcomm/unpack.ts');
  const { encodeMultikey } = await import('../../src/didcomm/multikey.ts');
  return { ...layer, name, primitives, readDocument, openSigned, encodeMultikey };
}

const sodium = loadSodium();
if (!sodium) console.warn('sodium-native does not load here, so its back end is not tested.');

export const backends = [
  ...(sodium ? [await layerOn('sodium', withSodium(sodium))] : []),
  await layerOn('openssl', openssl),
  await layerOn('noble', noble),
];
