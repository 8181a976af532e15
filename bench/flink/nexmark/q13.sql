SELECT b.auction, b.bidder, b.price, b.`dateTime`, s.`value`
FROM (SELECT *, PROCTIME() AS seen FROM bid) b
JOIN side_input FOR SYSTEM_TIME AS OF b.seen s ON s.key = MOD(b.auction, 10000)
