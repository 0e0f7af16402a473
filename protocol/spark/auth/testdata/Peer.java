import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.nio.ByteBuffer;
import java.nio.charset.StandardCharsets;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Random;
import org.apache.spark.network.TransportContext;
import org.apache.spark.network.client.RpcResponseCallback;
import org.apache.spark.network.client.TransportClient;
import org.apache.spark.network.crypto.AuthClientBootstrap;
import org.apache.spark.network.crypto.AuthServerBootstrap;
import org.apache.spark.network.sasl.SecretKeyHolder;
import org.apache.spark.network.server.OneForOneStreamManager;
import org.apache.spark.network.server.RpcHandler;
import org.apache.spark.network.server.StreamManager;
import org.apache.spark.network.util.MapConfigProvider;
import org.apache.spark.network.util.TransportConf;

/**
 * Spark's own network classes on loopback. Each line of input gets one line of output.
 *
 * <pre>
 * serve SECRET KEY=VALUE...             starts a server that echoes requests, and prints its port
 * dial:PORT:COUNT SECRET KEY=VALUE...   has COUNT requests echoed, and prints "ok" or the error
 * </pre>
 */
public class Peer {
  static final String USER = "sparkSaslUser";

  public static void main(String[] args) throws Exception {
    var in = new BufferedReader(new InputStreamReader(System.in, StandardCharsets.UTF_8));
    for (String line; (line = in.readLine()) != null; ) {
      try {
        System.out.println(run(line.split(" ")));
      } catch (Exception e) {
        System.out.println(e.toString().replace('\n', ' '));
      }
    }
    System.exit(0);
  }

  static String run(String[] words) throws Exception {
    Map<String, String> settings = new HashMap<>();
    for (int i = 2; i < words.length; i++) {
      settings.put(words[i].split("=")[0], words[i].split("=")[1]);
    }
    var conf = new TransportConf("rpc", new MapConfigProvider(settings));
    var context = new TransportContext(conf, new Echo());
    var secret = new Secret(words[1]);
    if (words[0].equals("serve")) {
      return "" + context.createServer("127.0.0.1", 0, List.of(new AuthServerBootstrap(conf, secret))).getPort();
    }
    String[] dial = words[0].split(":");
    var factory = context.createClientFactory(List.of(new AuthClientBootstrap(conf, USER, secret)));
    try (var client = factory.createClient("127.0.0.1", Integer.parseInt(dial[1]))) {
      for (int i = 0; i < Integer.parseInt(dial[2]); i++) {
        byte[] body = new byte[100_000];
        new Random(i).nextBytes(body);
        if (!client.sendRpcSync(ByteBuffer.wrap(body), 60_000).equals(ByteBuffer.wrap(body))) {
          return "the echo differs";
        }
      }
      return "ok";
    }
  }

  record Secret(String value) implements SecretKeyHolder {
    public String getSaslUser(String appId) {
      return USER;
    }

    public String getSecretKey(String appId) {
      return value;
    }
  }

  static class Echo extends RpcHandler {
    public void receive(TransportClient client, ByteBuffer body, RpcResponseCallback callback) {
      callback.onSuccess(ByteBuffer.allocate(body.remaining()).put(body).flip());
    }

    public StreamManager getStreamManager() {
      return new OneForOneStreamManager();
    }
  }
}
