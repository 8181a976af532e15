package wasmill.udf.patches;

import org.teavm.runtime.fs.VirtualFile;
import org.teavm.runtime.fs.VirtualFileSystem;

/** Lets libraries name paths, as many do while they start, but not open them. */
final class NoFileSystem implements VirtualFileSystem {
  @Override
  public VirtualFile getFile(String path) {
    throw new UnsupportedOperationException("a function has no files; give the module `files`");
  }

  @Override
  public String getUserDir() {
    return "/";
  }

  @Override
  public boolean isWindows() {
    return false;
  }

  @Override
  public String canonicalize(String path) {
    return path;
  }

  @Override
  public String[] getRoots() {
    return new String[] {"/"};
  }
}
