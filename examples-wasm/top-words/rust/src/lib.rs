//! Splits messages into words, and ranks the counts of a window.

use serde::{Deserialize, Serialize};
use wasmill_udf::{Collector, Context, Json, Result, aggregate, flat_map};

#[derive(Deserialize)]
struct Message {
    text: String,
}

#[flat_map]
fn split(Json(message): Json<Message>, out: &mut Collector<i64>) {
    let text = message.text.to_lowercase();
    for word in text.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty()) {
        out.emit_keyed(word, 1);
    }
}

#[derive(Deserialize, Serialize)]
struct Entry {
    word: String,
    count: i64,
}

/// The most frequent words so far, best first. Each word must come once a window, with its total.
#[derive(Default, Deserialize, Serialize)]
struct TopTen(Vec<Entry>);

#[aggregate]
impl TopTen {
    fn add(&mut self, count: i64, context: &Context) -> Result {
        // The step gives every record one key, so the word is the key that it had before.
        let word = str::from_utf8(context.previous_key().ok_or("the count has no word")?)?;
        let is_ahead = |other: &Entry| (-other.count, other.word.as_str()) < (-count, word);
        self.0.insert(self.0.partition_point(is_ahead), Entry { word: word.to_owned(), count });
        self.0.truncate(10);
        Ok(())
    }

    fn result(self, out: &mut Collector<Json<Vec<Entry>>>) {
        out.emit(self.0);
    }
}
