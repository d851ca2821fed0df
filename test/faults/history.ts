/** Planted in every recipient DID, sendKey, message and password. */
export const MARKER = 'qzMARKERzq';

/**
 * All that senders and recipients saw, and the relay's promises checked against it. A letter is `{ lane, number }`.
 * A lane has one recipient and sends a letter only after the one before was accepted, so that is the order of storing.
 */
export class History {
  /** How often senders got each status; 0 stands for a broken connection. */
  statuses = {};
  accepted = 0;
  repeats = 0;
  #lanes = new Map();
  #contents = new Map();
  #faults = [];

  addLane(lane, recipient) {
    this.#lanes.set(lane, { recipient, accepted: 0, newest: 0, delivered: new Set(), listed: new Set() });
  }

  answered({ lane, number }, status) {
    this.statuses[status] = (this.statuses[status] ?? 0) + 1;
    if (![0, 200, 409, 503].includes(status)) this.#faults.push(`${lane} ${number} was answered ${status}`);
    if (status !== 200 && status !== 409) return false;
    this.#lanes.get(lane).accepted = number;
    this.accepted++;
    return true;
  }

  delivered(recipient, id, { lane, number }, content) {
    const record = this.#lanes.get(lane);
    const name = `${lane} ${number}`;
    if (record.recipient !== recipient) this.#faults.push(`${name} went to another account`);
    if ((this.#contents.get(id)?.content ?? content) !== content)
      this.#faults.push(`The id of ${name} named other content`);
    if (record.delivered.has(number)) {
      if (!this.#contents.has(id)) this.#faults.push(`${name} came again under another id`);
      this.repeats++;
    } else if (number < record.newest) this.#faults.push(`${name} first came after ${record.newest}`);
    this.#contents.set(id, { content, record, number });
    record.delivered.add(number);
    record.newest = Math.max(record.newest, number);
  }

  /** An acknowledgement of these ids was sent, so they may be gone. */
  listed(ids) {
    for (const { record, number } of ids.map((id) => this.#contents.get(id))) record.listed.add(number);
  }

  /** Returns a test of whether the letters that these recipients' lanes last had accepted have been delivered. */
  catchingUp(recipients) {
    const lanes = [...this.#lanes.values()].filter(({ recipient }) => recipients.includes(recipient));
    const goals = lanes.map(({ accepted }) => accepted);
    return () => lanes.every(({ newest }, i) => newest >= goals[i]);
  }

  /**
   * What went wrong, once every queue has been emptied by fetching and acknowledging. By then each accepted letter
   * must have been listed: one that was only pushed and has vanished was deleted by something else.
   */
  faults() {
    const faults = [...this.#faults];
    for (const [lane, { accepted, delivered, listed }] of this.#lanes) {
      for (let number = 1; number <= accepted; number++) {
        if (!delivered.has(number)) faults.push(`${lane} ${number} is missing`);
        else if (!listed.has(number)) faults.push(`${lane} ${number} was deleted without an acknowledgement`);
      }
    }
    return faults;
  }
}
