import { Attr, Op, Tag } from "./abi";
import { Definition } from "./definition";
import { input } from "./input";
import { FunctionInfo } from "./manifest";
import { Migrations } from "./migrations";
import { begin, finish } from "./reply";
import { NamedState } from "./state/named";
import { read } from "./values";

/** What the functions that have state share: its version, and its migration. */
export abstract class Stateful extends Definition {
  protected readonly namedStates: NamedState[] = [];

  /** @internal */
  constructor(
    info: FunctionInfo,
    /** Those of the plain state or accumulator. */
    protected migrations: Migrations,
  ) {
    super(info);
  }

  /**
   * Sets the version of the states that it writes, which is 1 by default. It takes over those of
   * each version that a `migrate` names, and as they are those of the versions in `alsoReads`.
   */
  stateVersion(version: u32, alsoReads: u32[] = []): this {
    this.info.state_version = version;
    this.migrateFrom(alsoReads);
    return this;
  }

  /** @internal */
  describe(): FunctionInfo {
    this.migrateFrom(this.migrations.versions);
    for (let i = 0; i < this.namedStates.length; i++) {
      const state = this.namedStates[i];
      state.info.migrates = state.migrations.versions.length > 0;
      this.migrateFrom(state.migrations.versions);
      this.info.states.push(state.info);
    }
    return this.info;
  }

  /** @internal */
  answer(op: i32): void {
    if (op == Op.Migrate) this.migrateStates();
    else this.apply(op);
  }

  protected abstract apply(op: i32): void;

  protected connect(): void {
    super.connect();
    for (let i = 0; i < this.namedStates.length; i++) this.namedStates[i].index = i;
  }

  private migrateFrom(versions: u32[]): void {
    for (let i = 0; i < versions.length; i++) this.info.migrates_from.add(versions[i]);
  }

  private migrateStates(): void {
    let version: u32 = 0;
    while (input.next()) {
      if (input.tag == Tag.StateVersion) version = u32(read<i64>());
      if (input.tag != Tag.State) continue;
      begin(input.index);
      const name = input.attribute(Attr.StateName);
      (name ? this.migrationsOf(name.text) : this.migrations).run(version);
      finish();
    }
  }

  private migrationsOf(name: string): Migrations {
    for (let i = 0; i < this.namedStates.length; i++) {
      if (this.namedStates[i].info.name == name) return this.namedStates[i].migrations;
    }
    return Migrations.of<Uint8Array>();
  }
}
