WITH highest AS (
  SELECT window_end, MAX(price) AS price
  FROM TABLE(TUMBLE(TABLE timed_bid, DESCRIPTOR(ts), INTERVAL '10' SECOND))
  GROUP BY window_start, window_end
)
SELECT b.auction, b.bidder, b.price, b.`dateTime`, b.extra
FROM timed_bid b JOIN highest h ON b.price = h.price
WHERE CAST(b.ts AS TIMESTAMP(3)) BETWEEN h.window_end - INTERVAL '10' SECOND AND h.window_end
