SELECT auction, bidder, price, `dateTime`, extra,
  DATE_FORMAT(utc, 'yyyy-MM-dd') AS dt, DATE_FORMAT(utc, 'HH:mm') AS hm
FROM dated_bid
