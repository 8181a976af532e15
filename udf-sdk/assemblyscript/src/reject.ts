// AssemblyScript cannot catch, so a record fails by a mark that is read once its function returns.

let rejection: string | null = null;

/**
 * Fails the record in hand, and takes back its output, states and timers. Return after calling it.
 * Unlike `throw`, it does not cost a fresh instance. In `open` it refuses the job.
 */
export function reject(reason: string): void {
  if (rejection === null) rejection = reason;
}

export function isRejected(): bool {
  return changetype<usize>(rejection) != 0;
}

export function takeRejection(): string {
  const reason = rejection!;
  rejection = null;
  return reason;
}
