import java.io.BufferedReader;
import java.io.IOException;
import java.io.InputStreamReader;
import java.nio.charset.StandardCharsets;
import java.util.Collections;
import java.util.List;
import java.util.TreeSet;
import org.apache.spark.SparkConf;
import org.apache.spark.SparkEnv;
import org.apache.spark.api.java.JavaSparkContext;

/** Starts a context, prints "ready", and then obeys the lines of stdin. It answers each on stdout. */
public final class Puppet {
  private Puppet() {}

  public static void main(String[] args) throws IOException {
    BufferedReader in = new BufferedReader(new InputStreamReader(System.in, StandardCharsets.UTF_8));
    try (JavaSparkContext context = new JavaSparkContext(new SparkConf())) {
      System.out.println("ready");
      for (String line = in.readLine(); line != null; line = in.readLine()) {
        System.out.println(line + " -> " + obey(context, line.split(" ")));
      }
    }
  }

  private static Object obey(JavaSparkContext context, String[] words) throws IOException {
    switch (words[0]) {
      case "run": // Runs that many tasks, and names the executors that ran them.
        int tasks = Integer.parseInt(words[1]);
        return new TreeSet<>(
            context
                .parallelize(Collections.nCopies(tasks, 0), tasks)
                .map(n -> SparkEnv.get().executorId())
                .collect());
      case "empty": // Runs that many tasks that do nothing, and counts them.
        int count = Integer.parseInt(words[1]);
        return context.parallelize(Collections.nCopies(count, 0), count).count();
      case "property": // Reads a system property on an executor.
        return context.parallelize(List.of(words[1]), 1).map(System::getProperty).first();
      case "resources": // Lists all of that name, which is given after a slash.
        return Collections.list(ClassLoader.getSystemResources(words[1].substring(1)));
      case "conf":
        return context.getConf().get(words[1]);
      case "kill":
        return context.sc().killExecutor(words[1]);
      case "stop":
        context.stop();
        return "stopped";
      case "exit":
        System.exit(Integer.parseInt(words[1]));
        return "exited";
      default:
        throw new IllegalArgumentException(words[0]);
    }
  }
}
