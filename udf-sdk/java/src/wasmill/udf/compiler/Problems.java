package wasmill.udf.compiler;

import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.stream.Collectors;
import org.teavm.diagnostics.AccumulationDiagnostics;
import org.teavm.diagnostics.DefaultProblemTextConsumer;
import org.teavm.diagnostics.Diagnostics;
import org.teavm.diagnostics.Problem;
import org.teavm.model.CallLocation;
import org.teavm.model.MethodReference;
import org.teavm.model.TextLocation;

/**
 * Sorts what TeaVM cannot translate. In the project's own classes that fails the build. A library
 * often names parts of the JDK on paths that never run, so there it throws only if it is reached.
 */
final class Problems implements Diagnostics {
  private static final int MAX_SHOWN = 5;

  private final Set<String> projectClasses;
  private final Diagnostics fatal;
  private final AccumulationDiagnostics tolerated = new AccumulationDiagnostics();

  Problems(Set<String> projectClasses, Diagnostics fatal) {
    this.projectClasses = projectClasses;
    this.fatal = fatal;
  }

  @Override
  public void error(CallLocation location, String text, Object... parameters) {
    boolean isInLibrary =
        location != null
            && location.getMethod() != null
            && !projectClasses.contains(location.getMethod().getClassName());
    boolean isMissing =
        text.endsWith("was not found") && !text.startsWith("Bootstrap")
            || text.endsWith("on current target");
    (isInLibrary && isMissing ? tolerated : fatal).error(location, text, parameters);
  }

  @Override
  public void warning(CallLocation location, String text, Object... parameters) {
    fatal.warning(location, text, parameters);
  }

  /** Throws if there is an error, and otherwise warns of what is tolerated. */
  void report(List<Problem> errors) {
    if (!errors.isEmpty()) {
      throw new BuildException("the code uses what this SDK's JDK does not have:" + list(errors));
    }
    if (!tolerated.getProblems().isEmpty()) {
      System.err.println(
          "warning: a library uses what this SDK's JDK does not have. A record that gets there"
              + " fails:"
              + list(tolerated.getProblems()));
    }
  }

  private static String list(List<Problem> problems) {
    Map<String, String> lines = new LinkedHashMap<>();
    for (Problem problem : problems) {
      DefaultProblemTextConsumer text = new DefaultProblemTextConsumer();
      problem.render(text);
      CallLocation at = problem.getLocation();
      String place = at == null ? "" : ", at " + frame(at.getMethod(), at.getSourceLocation());
      lines.putIfAbsent(text.getText(), "\n  " + text.getText() + place);
    }
    int shown = Boolean.getBoolean("wasmill.verbose") ? lines.size() : MAX_SHOWN;
    String list = lines.values().stream().limit(shown).collect(Collectors.joining());
    if (lines.size() <= shown) {
      return list;
    }
    return list
        + "\n  and %d more, which MAVEN_OPTS=-Dwasmill.verbose=true lists"
            .formatted(lines.size() - shown);
  }

  /** A place in the form of a stack trace's line. */
  static String frame(MethodReference method, TextLocation location) {
    String name = method == null ? "" : method.getClassName() + "." + method.getName();
    if (location == null || location.getFileName() == null) {
      return name;
    }
    String file = location.getFileName();
    return name + "(" + file.substring(file.lastIndexOf('/') + 1) + ":" + location.getLine() + ")";
  }
}
