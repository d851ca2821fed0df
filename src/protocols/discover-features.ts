import { z } from 'zod';
import { type Protocol, parse } from './request.ts';

const URI = 'https://didcomm.org/discover-features/2.0';

const query = z.object({ 'feature-type': z.string(), match: z.string().max(1024) });
const queries = z.object({ queries: z.array(query).max(100) });

/** Answers from the table that messages are dispatched by, so it cannot claim more or less than is served. */
export function discoverFeatures(others: Protocol[]): Protocol {
  const protocol: Protocol = {
    uri: URI,
    role: 'responder',
    handlers: {
      queries: ({ message }) => {
        const asked = parse(queries, message.body).queries.filter((item) => item['feature-type'] === 'protocol');
        const disclosures = [...others, protocol]
          .filter(({ uri }) => asked.some(({ match }) => matches(match.trim().toLowerCase(), uri)))
          .map(({ uri, role }) => ({ 'feature-type': 'protocol', id: uri, roles: [role] }));
        return { type: `${URI}/disclose`, body: { disclosures } };
      },
    },
  };
  return protocol;
}

/** `*` stands for any text. No regular expression is built, since one from a stranger could take for ever. */
function matches(pattern: string, text: string): boolean {
  const [first = '', ...parts] = pattern.split('*');
  const last = parts.pop();
  if (last === undefined) return pattern === text;
  let at = text.startsWith(first) ? first.length : -1;
  for (const part of parts) {
    const found = at === -1 ? -1 : text.indexOf(part, at);
    at = found === -1 ? -1 : found + part.length;
  }
  return at !== -1 && text.slice(at).endsWith(last);
}
