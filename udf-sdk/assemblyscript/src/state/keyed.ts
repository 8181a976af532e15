import { Migrations } from "../migrations";
import { reject } from "../reject";

/** Any state. It is declared at the top level, and stands for the state of the key in hand. */
export abstract class KeyedState {
  /** @internal */
  constructor(
    /** What an error calls it. */
    public readonly subject: string,
    public readonly migrations: Migrations,
  ) {}

  protected rejectUnconnected(): void {
    reject(this.subject + " was used outside a function that was given it with `.state(...)`");
  }
}
