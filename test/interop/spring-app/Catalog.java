package interop;

import com.fasterxml.jackson.annotation.JsonFormat;
import jakarta.servlet.http.HttpServletRequest;
import jakarta.servlet.http.HttpServletResponse;
import java.io.ByteArrayInputStream;
import java.io.IOException;
import java.math.BigDecimal;
import java.nio.charset.Charset;
import java.nio.charset.StandardCharsets;
import java.time.Instant;
import java.time.LocalDate;
import java.time.LocalDateTime;
import java.util.Date;
import java.util.List;
import java.util.Map;
import java.util.UUID;
import java.util.concurrent.ConcurrentHashMap;
import java.util.zip.GZIPOutputStream;
import org.springframework.core.io.ByteArrayResource;
import org.springframework.core.io.InputStreamResource;
import org.springframework.core.io.Resource;
import org.springframework.http.ResponseEntity;
import org.springframework.http.converter.HttpMessageConverter;
import org.springframework.http.converter.json.MappingJackson2HttpMessageConverter;
import org.springframework.http.converter.xml.MappingJackson2XmlHttpMessageConverter;
import org.springframework.http.MediaType;
import org.springframework.web.bind.annotation.*;
import org.springframework.web.multipart.MultipartFile;
import org.springframework.web.servlet.HandlerInterceptor;
import org.springframework.web.servlet.config.annotation.InterceptorRegistry;
import org.springframework.web.servlet.config.annotation.WebMvcConfigurer;

/** An endpoint for each kind of data that Spring sends or takes. */
@RestController
@RequestMapping("/catalog")
public class Catalog implements WebMvcConfigurer {
  record Item(String sku, String name) {}

  record Parcel(String sku, int count) {}

  record Label(String text) {}

  record Note(String text) {}

  record WrappedNote(int code, Note data) {}

  record Price(long id, long count, BigDecimal total, BigDecimal unit) {}

  record Times(
      Instant instant,
      LocalDate day,
      Date legacy,
      @JsonFormat(pattern = "yyyy-MM-dd HH:mm:ss") LocalDateTime local) {}

  record Upload(String note, String fileName, String type, byte[] content) {}

  record Result<T>(int code, String msg, T data) {}

  /** Spring binds `page.size=20` through getters and setters. */
  public static class Search {
    private String name;
    private List<Long> ids;
    private Page page;

    public String getName() { return name; }
    public void setName(String name) { this.name = name; }
    public List<Long> getIds() { return ids; }
    public void setIds(List<Long> ids) { this.ids = ids; }
    public Page getPage() { return page; }
    public void setPage(Page page) { this.page = page; }
  }

  public static class Page {
    private int size;

    public int getSize() { return size; }
    public void setSize(int size) { this.size = size; }
  }

  static final Item APPLE = new Item("a1", "苹果");
  static final String APPLE_JSON = "{\"sku\":\"a1\",\"name\":\"苹果\"}";
  static final int USES_OF_A_TOKEN = 2;

  final Map<String, Integer> usesLeftByToken = new ConcurrentHashMap<>();

  /** Most of these values are not valid UTF-8. */
  static byte[] everyByte() {
    var bytes = new byte[256];
    for (int value = 0; value < bytes.length; value++) bytes[value] = (byte) value;
    return bytes;
  }

  /** XML comes before JSON, as in many older services. It takes parcels only, so that one app can show both orders. */
  @Override
  public void extendMessageConverters(List<HttpMessageConverter<?>> converters) {
    converters.add(0, new MappingJackson2XmlHttpMessageConverter() {
      @Override
      public boolean canWrite(Class<?> type, MediaType mediaType) {
        return type == Parcel.class && super.canWrite(type, mediaType);
      }
    });
    // JSON converters that also list plain text or all types, as many are set up.
    converters.add(0, createJsonConverter(Label.class, MediaType.TEXT_PLAIN));
    converters.add(0, createJsonConverter(Note.class, MediaType.ALL));
    converters.add(0, createJsonConverter(WrappedNote.class, MediaType.ALL));
  }

  static HttpMessageConverter<?> createJsonConverter(Class<?> written, MediaType alsoListed) {
    var converter = new MappingJackson2HttpMessageConverter() {
      @Override
      public boolean canWrite(Class<?> type, MediaType mediaType) {
        return type == written && super.canWrite(type, mediaType);
      }

      @Override
      public boolean canRead(java.lang.reflect.Type type, Class<?> context, MediaType mediaType) {
        return false;
      }
    };
    converter.setSupportedMediaTypes(List.of(MediaType.APPLICATION_JSON, alsoListed));
    return converter;
  }

  @Override
  public void addInterceptors(InterceptorRegistry registry) {
    registry.addInterceptor(new HandlerInterceptor() {
      @Override
      public boolean preHandle(HttpServletRequest request, HttpServletResponse response, Object handler) {
        return false;
      }
    }).addPathPatterns("/catalog/stopped");
  }

  @GetMapping({"/void", "/stopped"})
  void doNothing() {}

  @GetMapping("/no-content")
  ResponseEntity<Void> noContent() {
    return ResponseEntity.noContent().build();
  }

  @GetMapping("/note")
  Note note() {
    return new Note("new");
  }

  @GetMapping("/wrapped-note")
  WrappedNote wrappedNote() {
    return new WrappedNote(0, note());
  }

  @GetMapping("/json-file")
  Resource jsonFile() {
    return new ByteArrayResource(APPLE_JSON.getBytes(StandardCharsets.UTF_8));
  }

  @GetMapping("/json-attachment")
  ResponseEntity<Resource> jsonAttachment() {
    return ResponseEntity.ok().header("Content-Disposition", "attachment; filename=apple.txt").body(jsonStream());
  }

  @GetMapping("/json-stream")
  Resource jsonStream() {
    return new InputStreamResource(new ByteArrayInputStream(APPLE_JSON.getBytes(StandardCharsets.UTF_8)));
  }

  @GetMapping("/label")
  Label label() {
    return new Label("new");
  }

  @GetMapping(value = "/version", produces = "application/json")
  String version() {
    return "1.10";
  }

  @GetMapping("/names")
  List<String> names(@RequestParam List<String> names) {
    return names;
  }

  @GetMapping("/text")
  String text(@RequestParam String value) {
    return value;
  }

  @PostMapping("/text")
  String postText(@RequestBody String value) {
    return value;
  }

  @GetMapping("/bytes")
  byte[] bytes() {
    return everyByte();
  }

  @PostMapping("/bytes")
  byte[] postBytes(@RequestBody byte[] bytes) {
    return bytes;
  }

  @GetMapping("/resource")
  Resource resource() {
    return new InputStreamResource(new ByteArrayInputStream(everyByte()));
  }

  /** The usual way to export a spreadsheet, which labels it with a charset. */
  @GetMapping("/export")
  void export(HttpServletResponse response) throws IOException {
    response.setContentType("application/vnd.openxmlformats-officedocument.spreadsheetml.sheet");
    response.setCharacterEncoding("utf-8");
    response.getOutputStream().write(everyByte());
  }

  @GetMapping("/untyped")
  void untyped(HttpServletResponse response) throws IOException {
    response.getOutputStream().write(everyByte());
  }

  @GetMapping("/long")
  long longValue(@RequestParam long value) {
    return value;
  }

  @GetMapping("/decimal")
  BigDecimal decimal(@RequestParam BigDecimal value) {
    return value;
  }

  @PostMapping("/price")
  Price price(@RequestBody Price price) {
    return price;
  }

  @GetMapping("/times")
  Times times(@RequestParam Instant at) {
    return new Times(at, LocalDate.of(2024, 2, 29), Date.from(at), LocalDateTime.of(2024, 2, 29, 8, 30));
  }

  @PostMapping("/times")
  Times postTimes(@RequestBody Times times) {
    return times;
  }

  @PostMapping("/map")
  Map<Long, List<String>> map(@RequestBody Map<Long, List<String>> map) {
    return map;
  }

  @GetMapping("/nothing")
  Item nothing() {
    return null;
  }

  @GetMapping("/search")
  Search search(Search search) {
    return search;
  }

  @PostMapping("/form")
  Search form(Search search) {
    return search;
  }

  @PostMapping("/upload")
  Upload upload(@RequestParam String note, @RequestPart MultipartFile file) throws IOException {
    return new Upload(note, file.getOriginalFilename(), file.getContentType(), file.getBytes());
  }

  @GetMapping("/gzip")
  void gzip(HttpServletResponse response) throws IOException {
    response.setContentType("application/json");
    response.setHeader("Content-Encoding", "gzip");
    try (var packed = new GZIPOutputStream(response.getOutputStream())) {
      packed.write(APPLE_JSON.getBytes(StandardCharsets.UTF_8));
    }
  }

  @GetMapping("/gbk")
  ResponseEntity<byte[]> gbk(@RequestParam String type) {
    var bytes = APPLE_JSON.getBytes(Charset.forName("GBK"));
    return ResponseEntity.ok().header("Content-Type", type + ";charset=GBK").body(bytes);
  }

  @GetMapping("/item")
  Item item() {
    return APPLE;
  }

  @GetMapping("/moved")
  void moved(HttpServletResponse response) throws IOException {
    response.sendRedirect("/catalog/item");
  }

  @GetMapping("/parcel")
  Parcel parcel() {
    return new Parcel("a1", 3);
  }

  @GetMapping("/wrapped/{sku}")
  Result<Item> wrapped(@PathVariable String sku) {
    return sku.equals(APPLE.sku()) ? new Result<>(0, "ok", APPLE) : new Result<>(1004, "没有这个商品", null);
  }

  @GetMapping("/wrapped-text")
  String wrappedText() {
    return "{\"code\":0,\"msg\":\"ok\",\"data\":" + APPLE_JSON + "}";
  }

  @PostMapping("/token")
  String token() {
    var token = UUID.randomUUID().toString();
    usesLeftByToken.put(token, USES_OF_A_TOKEN);
    return token;
  }

  @GetMapping("/private")
  ResponseEntity<Result<Item>> privateItem(@RequestHeader String authorization) {
    if (usesLeftByToken.merge(authorization, -1, Integer::sum) >= 0) return ResponseEntity.ok(wrapped(APPLE.sku()));
    return ResponseEntity.status(401).body(new Result<>(401, "expired", null));
  }
}
