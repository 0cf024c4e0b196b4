import com.alibaba.nacos.api.ai.AiFactory;
import com.alibaba.nacos.api.ai.AiService;
import com.alibaba.nacos.api.ai.model.mcp.McpServerBasicInfo;
import com.alibaba.nacos.api.ai.model.mcp.McpToolSpecification;
import com.alibaba.nacos.api.config.listener.ConfigFuzzyWatchChangeEvent;
import com.alibaba.nacos.api.naming.listener.FuzzyWatchChangeEvent;
import com.fasterxml.jackson.databind.JsonNode;
import java.util.List;
import java.util.Properties;
import java.util.concurrent.TimeUnit;

/** Adds the commands that only the 3.x client has. */
public class Nacos3Driver extends Driver {
  private AiService ai;

  public static void main(String[] arguments) throws Exception {
    new Nacos3Driver().serve();
  }

  @Override
  Object run(String verb, JsonNode subject, JsonNode value, JsonNode more) throws Exception {
    String name = subject.asText();
    switch (verb) {
      case "watchDataIds" -> {
        var watcher = new com.alibaba.nacos.api.config.listener.AbstractFuzzyWatchEventWatcher() {
          @Override
          public void onEvent(ConfigFuzzyWatchChangeEvent event) {
            print("names", List.of(event.getChangedType(), event.getDataId()));
          }
        };
        return config.fuzzyWatchWithGroupKeys(name, GROUP, watcher).get(30, TimeUnit.SECONDS);
      }
      case "watchServices" -> {
        var watcher = new com.alibaba.nacos.api.naming.listener.AbstractFuzzyWatchEventWatcher() {
          @Override
          public void onEvent(FuzzyWatchChangeEvent event) {
            print("names", List.of(event.getChangeType(), event.getServiceName()));
          }
        };
        return naming.fuzzyWatchWithServiceKeys(name, GROUP, watcher).get(30, TimeUnit.SECONDS).getData();
      }
      case "connectAi" -> ai = AiFactory.createAiService(JSON.treeToValue(subject, Properties.class));
      case "mcpServer" -> { return ai.getMcpServer(name); }
      case "releaseMcpServer" -> {
        var server = JSON.treeToValue(subject, McpServerBasicInfo.class);
        return ai.releaseMcpServer(server, JSON.treeToValue(value, McpToolSpecification.class));
      }
      case "addMcpEndpoint" -> ai.registerMcpServerEndpoint(name, "127.0.0.1", value.asInt(), more.asText());
      case "removeMcpEndpoint" -> ai.deregisterMcpServerEndpoint(name, "127.0.0.1", value.asInt());
      default -> { return super.run(verb, subject, value, more); }
    }
    return null;
  }
}
