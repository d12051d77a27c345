import org.apache.rocketmq.store.ha.DefaultHAService;

/**
 * Keeps Apache's broker from opening its replication port, which listens on every interface and has
 * no setting to narrow it. A lone asynchronous master never uses that port.
 */
public final class NoReplication extends DefaultHAService {
  @Override
  public void start() {}
}
