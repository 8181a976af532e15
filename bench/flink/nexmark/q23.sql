-- The two small tables are joined first, as in Wasmill's job, so that each bid is kept only once.
SELECT b.bidder, b.price, b.channel, b.url, b.extra AS bid_extra,
  p.id AS person_id, p.name, p.emailAddress, p.creditCard, p.city, p.state, p.extra AS person_extra,
  a.itemName, a.description, a.initialBid, a.reserve, a.`dateTime` AS auction_dateTime,
  a.expires, a.seller, a.category, a.extra AS auction_extra
FROM person p JOIN auction a ON a.seller = p.id JOIN bid b ON b.bidder = p.id
