package gantry.interop.harness;

import java.io.IOException;
import java.lang.ProcessBuilder.Redirect;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.time.Instant;
import java.util.concurrent.TimeUnit;
import java.util.regex.MatchResult;
import java.util.regex.Matcher;
import java.util.regex.Pattern;

/** A child process that announces when it is ready, and does not outlive this JVM. */
final class Daemon {
  private static final Duration LIMIT = Duration.ofSeconds(90);

  private final Process process;
  private final Path stdout;
  private final Path stderr;

  /** Starts the command, with its output in NAME.out and NAME.log under dir. */
  Daemon(ProcessBuilder command, Path dir, String name) throws IOException {
    stdout = dir.resolve(name + ".out");
    stderr = dir.resolve(name + ".log");
    command.redirectOutput(stdout.toFile()).redirectError(Redirect.appendTo(stderr.toFile()));
    process = command.start();
    Runtime.getRuntime().addShutdownHook(new Thread(process::destroyForcibly));
  }

  /** Waits until the standard output holds a match. */
  MatchResult awaitOutput(Pattern pattern) throws IOException, InterruptedException {
    Instant deadline = Instant.now().plus(LIMIT);
    do {
      Matcher matcher = pattern.matcher(Files.readString(stdout));
      if (matcher.find()) {
        return matcher.toMatchResult();
      }
    } while (!process.waitFor(20, TimeUnit.MILLISECONDS) && Instant.now().isBefore(deadline));
    kill();
    throw failure("did not become ready");
  }

  /** Sends SIGTERM and returns the exit status. */
  int terminate() throws InterruptedException {
    process.destroy();
    if (!process.waitFor(LIMIT.toSeconds(), TimeUnit.SECONDS)) {
      kill();
      throw failure("ignored SIGTERM");
    }
    return process.exitValue();
  }

  void kill() {
    process.destroyForcibly();
  }

  AssertionError failure(String what) {
    return new AssertionError("the server " + what + "; see " + stdout + " and " + stderr);
  }
}
