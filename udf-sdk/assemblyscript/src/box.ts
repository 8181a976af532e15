/** Holds a number or a `bool`, which cannot be null themselves: `Box<i64> | null`. */
export class Box<T> {
  constructor(public value: T) {}

  /** @internal An index operator is what gives generic code the type `T`, as `valueof`. */
  @operator("[]")
  __get(_index: i32): T {
    return this.value;
  }
}
