package interop;

public interface StatusService {
  String ping();
}
