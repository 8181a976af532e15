WITH ranked AS (
  SELECT *, ROW_NUMBER() OVER (PARTITION BY bidder, auction ORDER BY ts DESC) AS place FROM timed_bid
)
SELECT auction, bidder, price, channel, url, `dateTime`, extra FROM ranked WHERE place <= 1
