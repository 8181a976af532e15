//! Jobs, graphs, sources, sinks and the exchange.
