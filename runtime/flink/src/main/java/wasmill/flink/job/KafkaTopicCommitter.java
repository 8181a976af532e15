package wasmill.flink.job;

import java.io.IOException;
import java.util.ArrayList;
import java.util.Collection;
import java.util.List;
import org.apache.flink.api.connector.sink2.Committer;
import org.apache.flink.api.connector.sink2.Committer.CommitRequest;
import org.apache.flink.connector.kafka.sink.KafkaCommittable;
import org.apache.flink.util.ExceptionUtils;
import org.apache.kafka.common.errors.InvalidPidMappingException;
import org.apache.kafka.common.errors.InvalidProducerEpochException;

/**
 * The connector's committer, which ends the job if the brokers have given a transaction up. By
 * itself it would log that, and go on without the transaction's records.
 */
@SuppressWarnings("try") // Flink's own signature of close.
record KafkaTopicCommitter(String step, Committer<KafkaCommittable> inner)
    implements Committer<KafkaCommittable> {
  @Override
  public void commit(Collection<CommitRequest<KafkaCommittable>> requests)
      throws IOException, InterruptedException {
    List<CommitRequest<KafkaCommittable>> watched = new ArrayList<>();
    requests.forEach(request -> watched.add(new Request(step, request)));
    inner.commit(watched);
  }

  @Override
  public void close() throws Exception {
    inner.close();
  }

  private record Request(String step, CommitRequest<KafkaCommittable> inner)
      implements CommitRequest<KafkaCommittable> {
    @Override
    public void signalFailedWithKnownReason(Throwable why) {
      throw new JobException.Permanent(
          ("step `%s`: the transaction %s cannot be committed, so its records may be lost: %s\n"
                  + "help: the brokers abort one that is open for longer than the property"
                  + " `transaction.timeout.ms`. Restore an earlier savepoint, or go on without"
                  + " them by restoring once with `delivery = \"at_least_once\"`")
              .formatted(step, getCommittable().getTransactionalId(), why.getMessage()));
    }

    @Override
    public void signalFailedWithUnknownReason(Throwable why) {
      for (var verdict :
          List.of(InvalidPidMappingException.class, InvalidProducerEpochException.class)) {
        ExceptionUtils.findThrowable(why, verdict).ifPresent(this::signalFailedWithKnownReason);
      }
      inner.signalFailedWithUnknownReason(why);
    }

    @Override
    public KafkaCommittable getCommittable() {
      return inner.getCommittable();
    }

    @Override
    public int getNumberOfRetries() {
      return inner.getNumberOfRetries();
    }

    @Override
    public void retryLater() {
      inner.retryLater();
    }

    @Override
    public void updateAndRetryLater(KafkaCommittable committable) {
      inner.updateAndRetryLater(committable);
    }

    @Override
    public void signalAlreadyCommitted() {
      inner.signalAlreadyCommitted();
    }
  }
}
