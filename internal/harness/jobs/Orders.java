import static org.apache.spark.sql.functions.col;
import static org.apache.spark.sql.functions.max;
import static org.apache.spark.sql.functions.stddev;

import java.util.List;
import org.apache.spark.api.java.function.MapFunction;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.Encoders;
import org.apache.spark.sql.Row;
import org.apache.spark.sql.SparkSession;

/** An SQL job with no Python, unlike those that the start-up cache is trained on: beans, an anti-join and a cube. */
public final class Orders {
  private Orders() {}

  /** One order. */
  public static final class Order {
    private long amount;
    private String shop;

    public long getAmount() {
      return amount;
    }

    public void setAmount(long amount) {
      this.amount = amount;
    }

    public String getShop() {
      return shop;
    }

    public void setShop(String shop) {
      this.shop = shop;
    }
  }

  private static Order order(Long n) {
    Order order = new Order();
    order.setAmount(n);
    order.setShop("shop-" + n % 10);
    return order;
  }

  public static void main(String[] args) {
    try (SparkSession spark = SparkSession.builder().getOrCreate()) {
      Dataset<Order> orders = spark.range(50_000).map((MapFunction<Long, Order>) Orders::order, Encoders.bean(Order.class));
      Dataset<Row> closed = spark.createDataset(List.of("shop-1", "shop-2"), Encoders.STRING()).toDF("closed");
      List<Row> rows =
          orders
              .join(closed, col("shop").equalTo(col("closed")), "left_anti")
              .cube(col("shop"))
              .agg(max("amount"), stddev("amount"))
              .collectAsList();
      System.out.println(rows.size() + " rows, " + rows.stream().mapToLong(row -> row.getLong(1)).max().orElse(0) + " at most");
    }
  }
}
