package wasmill.flink;

import static org.assertj.core.api.Assertions.assertThat;

import java.io.File;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.concurrent.TimeUnit;
import javax.tools.ToolProvider;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

class ManualTest {
  private static String block(String language) throws Exception {
    String page = Files.readString(Rig.REPO.resolve("docs/reference/flink-java.md"));
    return page.split("```" + language + "\n")[1].split("```")[0];
  }

  /** It runs on Flink's local cluster, so this also covers the job graph and a real shuffle. */
  @Test
  void theExampleCompilesAndRuns(@TempDir Path folder) throws Exception {
    String source = Files.writeString(folder.resolve("Totals.java"), block("java")).toString();
    String classes = folder + File.pathSeparator + System.getProperty("java.class.path");
    var compiler = ToolProvider.getSystemJavaCompiler();
    assertThat(compiler.run(null, null, null, "-proc:none", "-cp", classes, source)).isZero();

    String java = Path.of(System.getProperty("java.home"), "bin", "java").toString();
    String module = Rig.file("rust/events").toString();
    Path out = folder.resolve("out");
    Path log = folder.resolve("log");
    Process job =
        new ProcessBuilder(
                java,
                "-XX:TieredStopAtLevel=1",
                "-XX:+UseSerialGC",
                "-cp",
                classes,
                "Totals",
                module)
            .redirectOutput(out.toFile())
            .redirectError(log.toFile())
            .start();
    try {
      assertThat(job.waitFor(5, TimeUnit.MINUTES) && job.exitValue() == 0)
          .as(Files.readString(log))
          .isTrue();
    } finally {
      job.destroyForcibly();
    }
    assertThat(Files.readAllLines(out))
        .containsExactlyInAnyOrderElementsOf(block("text").lines().toList());
  }
}
