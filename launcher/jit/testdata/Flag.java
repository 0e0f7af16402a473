import com.sun.management.HotSpotDiagnosticMXBean;
import java.lang.management.ManagementFactory;
import java.util.Scanner;

/** For each line "idle VALUE" or "work VALUE", does that until Tier3DelayOn has the value, or for 5 minutes. */
public final class Flag {
  private static volatile long sink;

  private Flag() {}

  public static void main(String[] args) throws InterruptedException {
    HotSpotDiagnosticMXBean vm = ManagementFactory.getPlatformMXBean(HotSpotDiagnosticMXBean.class);
    for (Scanner in = new Scanner(System.in); in.hasNext(); ) {
      boolean work = in.next().equals("work");
      String wanted = in.next();
      long deadline = System.nanoTime() + 300_000_000_000L;
      boolean seen = false;
      while (!seen && System.nanoTime() < deadline) {
        for (int i = 0; work && i < 5_000_000; i++) {
          sink += i;
        }
        Thread.sleep(work ? 0 : 10);
        seen = vm.getVMOption("Tier3DelayOn").getValue().equals(wanted);
      }
      System.out.println(seen ? "seen" : "never seen");
    }
  }
}
