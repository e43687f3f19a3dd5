//! What Whorl's services share: clock, metrics, health routes, Kafka settings.
