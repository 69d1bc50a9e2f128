"""Fast, bounded training batches from RecordIO and TFRecord files."""
