use super::*;

/// One seller's states.
struct Key {
    open: MapState<i64, i64>,
    pending: MapState<Vec<u8>, Json<Sale>>,
    prices: ValueState<Json<VecDeque<i64>>>,
}

impl Key {
    fn new() -> Self {
        Key { open: MapState::new(), pending: MapState::new(), prices: ValueState::new() }
    }

    /// Sends an auction, and then its leading bids as prices and times.
    fn auction(&mut self, id: i64, [opens, expires]: [i64; 2], leads: &[(i64, i64)]) {
        let Key { open, pending, prices } = self;
        let (mut timers, mut out) = (Timers::default(), Collector::new());
        let mut send =
            |record| seller_average(record, open, pending, prices, &mut timers, &mut out);
        let (auction, mut leader) = (Auction { id, seller: 7, opens, expires }, None);
        send(Either::First(Json(auction)));
        for &(price, time) in leads {
            let bid = Bid { price, time };
            send(Either::Second(Json(Lead { auction, bid, outbid: leader.replace(bid) })));
        }
        assert_eq!(timers.pending()[0].time, expires);
    }

    fn fire(&mut self, time: i64) -> Vec<i64> {
        let (Key { open, pending, prices }, mut out) = (self, Collector::new());
        let timer = Timer { clock: Clock::Event, time, tag: &[] };
        settle(timer, open, pending, prices, &mut Timers::default(), &mut out);
        out.values().iter().map(|average| average.avg_price).collect()
    }
}

#[test]
fn a_sale_waits_for_an_auction_that_may_end_with_an_earlier_bid() {
    let mut key = Key::new();
    key.auction(1, [0, 900], &[(1, 800), (10, 100)]);
    key.auction(2, [200, 400], &[(21, 300)]);
    key.auction(3, [850, 950], &[(50, 860)]);
    assert!(key.fire(400).is_empty());
    assert_eq!(key.fire(900), [10, 15]);
    assert_eq!(key.fire(950), [27]);
    assert!(key.open.is_empty() && key.pending.is_empty());
}

#[test]
fn the_average_is_of_eleven_sales() {
    let mut key = Key::new();
    for id in 0..12 {
        key.auction(id, [0, 100], &[(if id == 0 { 1100 } else { 0 }, 50)]);
    }
    assert_eq!(key.fire(100)[9..], [110, 100, 0]);
}
