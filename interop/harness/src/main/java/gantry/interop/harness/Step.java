package gantry.interop.harness;

/** A piece of a test. It fails by throwing. */
@FunctionalInterface
public interface Step {
  void run() throws Exception;
}
