import java.util.List;
import org.apache.spark.SparkConf;
import org.apache.spark.api.java.JavaSparkContext;

/** The CPU-bound job: finds the longest Collatz chain that starts below its argument. */
public final class Spin {
  private Spin() {}

  public static void main(String[] args) {
    long limit = Long.parseLong(args[0]);
    try (JavaSparkContext context = new JavaSparkContext(new SparkConf())) {
      int longest = context.parallelize(List.of(1, 3, 5, 7), 4).map(first -> longest(first, limit)).reduce(Math::max);
      System.out.println("the longest chain has " + longest + " steps");
    }
  }

  private static int longest(long first, long limit) {
    int longest = 0;
    for (long start = first; start < limit; start += 8) {
      longest = Math.max(longest, steps(start));
    }
    return longest;
  }

  private static int steps(long number) {
    int steps = 0;
    for (; number != 1; steps++) {
      number = number % 2 == 0 ? number / 2 : 3 * number + 1;
    }
    return steps;
  }
}
