package interop;

import java.util.List;
import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.ScheduledExecutorService;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicInteger;
import org.jasypt.encryption.StringEncryptor;
import org.springframework.beans.factory.annotation.Autowired;
import org.springframework.boot.SpringApplication;
import org.springframework.boot.autoconfigure.SpringBootApplication;
import org.springframework.cloud.openfeign.EnableFeignClients;
import org.springframework.cloud.openfeign.FeignClient;
import org.springframework.core.env.Environment;
import org.springframework.http.ResponseEntity;
import org.springframework.web.bind.annotation.*;

/** A Spring Cloud Alibaba service with default settings. The tests drive it over HTTP. */
@SpringBootApplication
@EnableFeignClients
@RestController
public class Shop {
  record Order(long id, String sku, String note) {}

  @FeignClient(name = "${stock-service}")
  interface Stock {
    @GetMapping("/items/{sku}")
    Map<String, Object> item(@PathVariable String sku, @RequestParam String note);

    @PostMapping("/work")
    Map<String, Object> work(@RequestBody Map<String, Object> body);
  }

  @Autowired Stock stock;
  @Autowired Environment environment;
  @Autowired StringEncryptor encryptor;

  final ScheduledExecutorService clock = Executors.newSingleThreadScheduledExecutor();
  final ExecutorService callers = Executors.newCachedThreadPool();
  final AtomicInteger sent = new AtomicInteger();
  final List<String> failures = new CopyOnWriteArrayList<>();
  final Map<String, Long> lastAnswerByPid = new ConcurrentHashMap<>();

  public static void main(String[] args) {
    var app = SpringApplication.run(Shop.class, args);
    System.out.println("listening on " + app.getEnvironment().getProperty("local.server.port") + ".");
  }

  @PostMapping("/api/orders/{sku}")
  ResponseEntity<?> order(@PathVariable String sku, @RequestBody Map<String, String> body) {
    if (sku.equals("gone")) return ResponseEntity.status(409).body(Map.of("reason", "sold out"));
    return ResponseEntity.ok(new Order(9007199254740993L, sku, body.get("note")));
  }

  @GetMapping("/test/item")
  Map<String, Object> itemByFeign(@RequestParam String sku, @RequestParam String note) {
    return stock.item(sku, note);
  }

  @GetMapping("/test/property")
  List<String> property(@RequestParam String key) {
    return List.of(environment.getProperty(key, ""));
  }

  @GetMapping("/test/encrypt")
  List<String> encrypt(@RequestParam String text) {
    return List.of(encryptor.encrypt(text));
  }

  /** Calls at a steady rate, whether or not the earlier calls have ended. */
  @GetMapping("/test/load/start")
  Map<String, Object> startLoad(@RequestParam int perSecond) {
    stock.work(Map.of());
    clock.scheduleAtFixedRate(() -> callers.execute(this::callOnce), 0, 1_000_000 / perSecond, TimeUnit.MICROSECONDS);
    return load();
  }

  @GetMapping("/test/load")
  Map<String, Object> load() {
    return Map.of("sent", sent.get(), "failures", failures, "lastAnswerByPid", lastAnswerByPid);
  }

  @GetMapping("/test/load/stop")
  Map<String, Object> stopLoad() throws InterruptedException {
    clock.shutdown();
    clock.awaitTermination(1, TimeUnit.MINUTES);
    callers.shutdown();
    callers.awaitTermination(1, TimeUnit.MINUTES);
    return load();
  }

  void callOnce() {
    sent.incrementAndGet();
    try {
      lastAnswerByPid.put(stock.work(Map.of("sku", "a1")).get("pid").toString(), System.currentTimeMillis());
    } catch (RuntimeException error) {
      failures.add(error.toString());
    }
  }
}
