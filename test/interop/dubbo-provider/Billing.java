package interop;

import java.math.BigDecimal;
import java.util.Map;
import org.apache.dubbo.config.annotation.DubboService;
import org.apache.dubbo.config.spring.context.annotation.EnableDubbo;
import org.springframework.boot.SpringApplication;
import org.springframework.boot.autoconfigure.SpringBootApplication;
import org.springframework.web.bind.annotation.GetMapping;
import org.springframework.web.bind.annotation.RestController;

/** A Dubbo provider that is a Spring Cloud service too. Both register under the application's name. */
@SpringBootApplication
@EnableDubbo
@RestController
public class Billing {
  public static class OverdrawnException extends RuntimeException {
    OverdrawnException(String message) {
      super(message);
    }
  }

  @DubboService(version = "1.0.0", group = "shop", protocol = "tri")
  public static class Accounts implements AccountService {
    static final BigDecimal BALANCE = new BigDecimal("12345678901234567.89");

    public Account find(long id) {
      return id == 0 ? null : new Account(id, BALANCE, null);
    }

    public Account charge(long id, BigDecimal amount, String note) {
      if (amount.compareTo(BALANCE) > 0) throw new OverdrawnException("余额不足");
      return new Account(id, BALANCE.subtract(amount), note);
    }

    public String findNote(long id) {
      if (id < 0) throw new IllegalArgumentException("no such account");
      return id == 0 ? null : "1.10";
    }
  }

  @DubboService(version = "classic", protocol = "dubbo")
  public static class ClassicOnly implements StatusService {
    public String ping() {
      return "pong";
    }
  }

  @DubboService(version = "both", protocol = "dubbo,tri")
  public static class BothProtocols implements StatusService {
    public String ping() {
      return "pong";
    }
  }

  public static void main(String[] args) {
    var app = SpringApplication.run(Billing.class, args);
    System.out.println("listening on " + app.getEnvironment().getProperty("local.server.port") + ".");
  }

  @GetMapping("/who")
  Map<String, String> who() {
    return Map.of("server", "spring");
  }
}
