package wasmill.udf.compiler;

/** The project cannot be built, for a reason that is ready to show to a person. */
public final class BuildException extends RuntimeException {
  private static final long serialVersionUID = 1;

  public BuildException(String message) {
    super(message);
  }

  /** Says where the problem is. */
  public BuildException in(String place) {
    return new BuildException(place + ": " + getMessage());
  }
}
