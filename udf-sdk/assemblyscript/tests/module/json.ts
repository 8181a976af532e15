import { Box, Json, map } from "../../index";

map<Json, Json>("echo_json", (value) => value);
map<string, Json>("as_json", (text) => new Json(text));
map<Json, string>("kind", (value) => value.kind);
map<Json, f64>("read_f64", (value) => value.to<f64>());
map<f64, Json>("write_f64", (number) => Json.from<f64>(number));
map<string[], string[]>("echo_strings", (value) => value);

class Item {
  readonly name!: string;
  price: f64 = 1.5;
}

class Entity {
  id: i64;
}

class Order extends Entity {
  static count: i32 = 0;

  items: Item[] = [];
  paid: bool = false;
  note: string | null;
  discount: Box<i32> | null = null;
  tags: Set<string> = new Set<string>();
  extra: Map<string, Json> = new Map<string, Json>();
  parent: Order | null = null;
}

map<Order, Order>("echo_order", (order) => order);
map<Json, string>("careless", (value) => value.to<Item>().name);

map<Order, Order>("make_cycle", (order) => {
  order.parent = order;
  return order;
});

class Integers {
  i8: i8 = 0;
  u8: u8 = 0;
  i32: i32 = 0;
  u32: u32 = 0;
  i64: i64 = 0;
  u64: u64 = 0;
}

map<Integers, Integers>("echo_integers", (integers) => integers);
