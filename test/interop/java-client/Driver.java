import com.alibaba.nacos.api.NacosFactory;
import com.alibaba.nacos.api.config.ConfigService;
import com.alibaba.nacos.api.config.listener.AbstractListener;
import com.alibaba.nacos.api.naming.NamingService;
import com.alibaba.nacos.api.naming.listener.NamingEvent;
import com.alibaba.nacos.api.naming.pojo.Instance;
import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.ObjectMapper;
import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.io.PrintStream;
import java.nio.charset.StandardCharsets;
import java.util.Arrays;
import java.util.List;
import java.util.Properties;

/** Runs the official Java client. See drivers.ts for the lines that it reads and prints. */
public class Driver {
  static final String GROUP = "DEFAULT_GROUP";
  static final ObjectMapper JSON = new ObjectMapper();
  private static final PrintStream OUT = new PrintStream(System.out, true, StandardCharsets.UTF_8);

  ConfigService config;
  NamingService naming;

  public static void main(String[] arguments) throws Exception {
    new Driver().serve();
  }

  void serve() throws Exception {
    var input = new BufferedReader(new InputStreamReader(System.in, StandardCharsets.UTF_8));
    for (String line; (line = input.readLine()) != null; ) {
      JsonNode command = JSON.readTree(line);
      try {
        print("result", run(command.get(0).asText(), command.path(1), command.path(2), command.path(3)));
      } catch (Exception error) {
        print("error", error.toString());
      }
    }
    System.exit(0);
  }

  static void print(String kind, Object value) {
    OUT.println("driver: " + JSON.valueToTree(Arrays.asList(kind, value)));
  }

  Object run(String verb, JsonNode subject, JsonNode value, JsonNode more) throws Exception {
    String name = subject.asText();
    switch (verb) {
      case "connect" -> {
        config = NacosFactory.createConfigService(JSON.treeToValue(subject, Properties.class));
        naming = NacosFactory.createNamingService(JSON.treeToValue(subject, Properties.class));
      }
      case "get" -> { return config.getConfig(name, GROUP, 10_000); }
      case "publish" -> { return config.publishConfig(name, GROUP, value.asText(), "yaml"); }
      case "publishCas" -> { return config.publishConfigCas(name, GROUP, value.asText(), more.asText(), "yaml"); }
      case "remove" -> { return config.removeConfig(name, GROUP); }
      case "listen" -> config.addListener(name, GROUP, new AbstractListener() {
        @Override
        public void receiveConfigInfo(String content) {
          print("content", content);
        }
      });
      case "register" -> naming.registerInstance(name, JSON.treeToValue(value, Instance.class));
      case "registerBatch" -> naming.batchRegisterInstance(name, GROUP, List.of(JSON.treeToValue(value, Instance[].class)));
      case "deregister" -> naming.deregisterInstance(name, JSON.treeToValue(value, Instance.class));
      case "instances" -> { return naming.getAllInstances(name, false); }
      case "services" -> { return naming.getServicesOfServer(1, 100).getData(); }
      case "subscribe" -> naming.subscribe(name, event -> print("instances", ((NamingEvent) event).getInstances()));
      default -> throw new IllegalArgumentException(verb);
    }
    return null;
  }
}
