// Gojob is the Go driver of the end-to-end tests and the benchmarks. Its first argument names what it does.
package main

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"iter"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"

	. "github.com/ferro-launch/ferro/driverrt" //nolint:staticcheck // It keeps these many small declarations readable.
)

type count = Pair[string, int]

// marks is a folder in which tasks leave files, for each other and for the test.
var marks = NewBroadcast[string]("marks")

// firstTo reports whether this is the first task to ask with that name.
func firstTo(t *Task, name string) bool {
	return os.Mkdir(filepath.Join(marks.Get(t), name), 0o700) == nil
}

// meet returns only when another task has called it with the same name.
func meet(t *Task, name string) {
	for met := !firstTo(t, name); !met && t.Err() == nil; time.Sleep(time.Millisecond) {
		_, err := os.Stat(filepath.Join(marks.Get(t), name+"-too"))
		met = err == nil
	}
	firstTo(t, name+"-too")
}

// dieIn returns a function that kills its executor, once, in the middle of a stage's third partition.
func dieIn(stage string) Transform[count, count] {
	return MapPartitions("die in "+stage, func(t *Task, items iter.Seq[count], emit func(count)) error {
		seen := 0
		for item := range items {
			if seen++; t.Partition() == 2 && seen == 1000 && firstTo(t, stage) {
				return syscall.Kill(os.Getpid(), syscall.SIGKILL)
			}
			emit(item)
		}
		return nil
	})
}

var (
	dieInMap, dieInReduce = dieIn("map"), dieIn("reduce")

	split = FlatMap("split", func(_ *Task, line string, emit func(count)) error {
		for word := range strings.FieldsSeq(line) {
			emit(count{Key: word, Value: 1})
		}
		return nil
	})
	sum    = ReduceByKey[string]("sum", func(a, b int) int { return a + b })
	format = Map("format", func(_ *Task, c count) (string, error) { return fmt.Sprint(c.Key, "\t", c.Value), nil })

	// flood emits each of 5,200,000 keys of 100 bytes twice, in different partitions.
	flood = FlatMap("flood", func(_ *Task, part int, emit func(count)) error {
		for i := range 1_300_000 {
			emit(count{Key: fmt.Sprintf("%0100d", part/2*1_300_000+i), Value: 1})
		}
		return nil
	})
	twos = Filter("twos", func(_ *Task, c count) (bool, error) { return c.Value == 2, nil })
	peak = Map("peak", func(*Task, int) (string, error) {
		status, err := os.ReadFile("/proc/self/status")
		return regexp.MustCompile(`VmHWM:\s*\d+`).FindString(string(status)), err
	})

	host = FlatMap("host", func(t *Task, _ int, emit func(count)) error {
		meet(t, "host")
		emit(count{Key: os.Getenv("SPARK_LOCAL_IP"), Value: 1})
		emit(count{Key: "all", Value: 1})
		return nil
	})

	nothing = Filter("nothing", func(*Task, int) (bool, error) { return true, nil })

	// obey does what an order says, on an executor.
	obey = Map("obey", func(t *Task, order string) (string, error) {
		switch verb, object, _ := strings.Cut(order, ":"); verb {
		case "env":
			return os.Getenv(object), nil
		case "file":
			data, err := os.ReadFile(t.File(object))
			return string(data), err
		case "resource":
			return strings.Join(t.Resources(object), ","), nil
		case "pid":
			return fmt.Sprint(os.Getpid()), nil
		case "meet":
			meet(t, object)
		case "freeze":
			if firstTo(t, "freeze") {
				return "", syscall.Kill(os.Getpid(), syscall.SIGSTOP)
			}
		case "hang":
			fmt.Fprintln(t.Stdout(), "hanging")
			<-t.Done()
		case "panic":
			panic(object)
		case "exit":
			os.Exit(9)
		}
		return "", nil
	})
)

func init() {
	if os.Getenv("GOJOB_EXTRA") != "" {
		Map("extra", func(*Task, int) (int, error) { return 0, nil })
	}
}

func main() {
	Main(func(ctx context.Context, c *Context) error {
		if err := marks.Set(c, os.Getenv("MARKS")); err != nil {
			return err
		}
		switch os.Args[1] {
		case "survive":
			return SaveText(ctx, format(dieInReduce(sum(dieInMap(split(TextFile(c, os.Args[2])))))), os.Args[3])
		case "shuffle": // It prints the hosts that took part.
			hosts, err := sum(host(Parallelize(c, make([]int, 2), 2))).Collect(ctx)
			slices.SortFunc(hosts, func(a, b count) int { return cmp.Compare(a.Key, b.Key) })
			fmt.Println(hosts)
			return err
		case "orders":
			answers, err := obey(Parallelize(c, os.Args[2:], len(os.Args[2:]))).Collect(ctx)
			fmt.Println(c.Resources("gpu"), answers)
			return err
		case "flood":
			keys, err := twos(sum(flood(Parallelize(c, []int{0, 1, 2, 3, 4, 5, 6, 7}, 8)))).Count(ctx)
			peaks, peakError := peak(Parallelize(c, make([]int, 2), 2)).Collect(ctx)
			fmt.Println(keys, "keys,", c.Status().Totals.ShuffleWriteBytes, "bytes,", peaks)
			return errors.Join(err, peakError)
		}
		return puppet(ctx, c)
	})
}

// puppet prints "ready", and answers each line of stdin: "empty N" runs N empty tasks, and any other line
// is orders, one for each task. An order N*ORDER stands for N of them.
func puppet(ctx context.Context, c *Context) error {
	fmt.Println("ready")
	for lines := bufio.NewScanner(os.Stdin); lines.Scan(); {
		var answer any
		var err error
		if number, ok := strings.CutPrefix(lines.Text(), "empty "); ok {
			tasks, _ := strconv.Atoi(number)
			answer, err = nothing(Parallelize(c, make([]int, tasks), tasks)).Count(ctx)
		} else {
			var orders []string
			for order := range strings.FieldsSeq(lines.Text()) {
				number, repeated, _ := strings.Cut(order, "*")
				times, _ := strconv.Atoi(number)
				orders = append(orders, slices.Repeat([]string{cmp.Or(repeated, order)}, max(times, 1))...)
			}
			var answers []string
			answers, err = obey(Parallelize(c, orders, len(orders))).Collect(ctx)
			answer = strings.TrimSpace(strings.Join(answers, " "))
		}
		if err != nil {
			return err
		}
		fmt.Println(lines.Text(), "->", answer)
	}
	return nil
}
