package interop;

import java.io.Serializable;
import java.math.BigDecimal;

public interface AccountService {
  record Account(long id, BigDecimal balance, String note) implements Serializable {}

  Account find(long id);

  Account charge(long id, BigDecimal amount, String note);

  String findNote(long id);
}
