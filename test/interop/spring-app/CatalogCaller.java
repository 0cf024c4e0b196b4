package interop;

import com.fasterxml.jackson.core.json.JsonWriteFeature;
import com.fasterxml.jackson.databind.ObjectMapper;
import feign.FeignException;
import feign.form.FormData;
import interop.Catalog.*;
import java.io.IOException;
import java.math.BigDecimal;
import java.time.Instant;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import org.springframework.beans.factory.annotation.Autowired;
import org.springframework.cloud.openfeign.FeignClient;
import org.springframework.cloud.openfeign.SpringQueryMap;
import org.springframework.core.io.Resource;
import org.springframework.web.bind.annotation.*;

/** Calls the catalog through Nacos and Feign, and tells the tests what Feign got. */
@RestController
public class CatalogCaller {
  @FeignClient(name = "${spring.application.name}", path = "/catalog")
  interface Client {
    @GetMapping("/text") String text(@RequestParam String value);
    @PostMapping("/text") String postText(@RequestBody String value);
    @GetMapping("/{name}") byte[] download(@PathVariable String name);
    @PostMapping("/bytes") byte[] postBytes(@RequestBody byte[] bytes);
    @GetMapping("/resource") Resource resource();
    @GetMapping("/long") long longValue(@RequestParam long value);
    @GetMapping("/decimal") BigDecimal decimal(@RequestParam BigDecimal value);
    @PostMapping("/price") Price price(@RequestBody Price price);
    @GetMapping("/times") Times times(@RequestParam Instant at);
    @PostMapping("/times") Times postTimes(@RequestBody Times times);
    @PostMapping("/map") Map<Long, List<String>> map(@RequestBody Map<Long, List<String>> map);
    @GetMapping("/{name}") Item item(@PathVariable String name);
    @GetMapping("/search") Search search(@SpringQueryMap Map<String, Object> query);
    @PostMapping(path = "/form", consumes = "application/x-www-form-urlencoded")
    Search form(@RequestBody Map<String, ?> form);
    @PostMapping(path = "/upload", consumes = "multipart/form-data")
    Upload upload(@RequestPart("note") String note, @RequestPart("file") FormData file);
    @GetMapping("/gbk?type=text/plain") String gbkText();
    @GetMapping("/gbk?type=application/json") Item gbkJson();
    @GetMapping("/parcel") Parcel parcel();
    @GetMapping("/wrapped/{sku}") Result<Item> wrapped(@PathVariable String sku);
    @GetMapping("/wrapped-text") String wrappedText();
    @PostMapping("/token") String token();
    @GetMapping("/private") Result<Item> privateItem(@RequestHeader("Authorization") String token);
  }

  @Autowired Client client;
  @Autowired ObjectMapper json;

  /** Numbers are written as text and bytes as Base64, so that nothing is lost on the way to the test. */
  @GetMapping("/test/feign")
  String describe(@RequestParam String method, @RequestParam(defaultValue = "") String value) throws IOException {
    return json.writer().with(JsonWriteFeature.WRITE_NUMBERS_AS_STRINGS).writeValueAsString(call(method, value));
  }

  Object call(String method, String value) throws IOException {
    return switch (method) {
      case "text" -> client.text(value);
      case "postText" -> client.postText(value);
      case "download" -> client.download(value);
      case "postBytes" -> client.postBytes(value.isEmpty() ? Catalog.everyByte() : value.getBytes());
      case "resource" -> client.resource().getContentAsByteArray();
      case "long" -> client.longValue(Long.parseLong(value));
      case "decimal" -> client.decimal(new BigDecimal(value));
      case "price" -> client.price(json.readValue(value, Price.class));
      case "times" -> client.times(Instant.parse(value));
      case "postTimes" -> client.postTimes(json.readValue(value, Times.class));
      case "map" -> client.map(Map.of(Long.MAX_VALUE, List.of(value)));
      case "item" -> client.item(value);
      case "search" -> client.search(Map.of("name", value, "ids", List.of(1, Long.MAX_VALUE), "page.size", 20));
      case "form" -> client.form(Map.of("name", value, "ids", List.of(1, Long.MAX_VALUE), "page.size", 20));
      case "upload" -> client.upload(value, new FormData("image/png", "苹果.png", Catalog.everyByte()));
      case "gbkText" -> client.gbkText();
      case "gbkJson" -> client.gbkJson();
      case "parcel" -> client.parcel();
      case "wrapped" -> client.wrapped(value);
      case "wrappedText" -> json.readTree(client.wrappedText());
      case "privateItems" -> readPrivateItems(Integer.parseInt(value));
      default -> throw new IllegalArgumentException(method);
    };
  }

  Map<String, Object> readPrivateItems(int count) {
    var items = new ArrayList<Item>();
    var token = client.token();
    int logins = 1;
    while (items.size() < count && logins <= count) {
      try {
        items.add(client.privateItem(token).data());
      } catch (FeignException.Unauthorized expired) {
        token = client.token();
        logins++;
      }
    }
    return Map.of("items", items, "logins", logins);
  }
}
