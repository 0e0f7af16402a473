package backend

import (
	"cmp"
	"context"
	"flag"
	"fmt"
	"io"
	"net"
	"os"
	"path/filepath"
	"runtime"
	"runtime/debug"
	"slices"
	"strings"
	"sync"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/ferro-launch/ferro/conf"
	"github.com/ferro-launch/ferro/driverrt/internal/engine"
	"github.com/ferro-launch/ferro/launcher/resource"
	"github.com/ferro-launch/ferro/protocol"
)

// executorRole is the first argument of a program that a worker has started.
const executorRole = "--ferro-executor"

// Of an executor's memory, its Go runtime aims to stay within runtimeShare, less what the program's own
// code takes.
const (
	runtimeShare = 0.85
	programSize  = 16 * conf.MiB
)

// ExecutorMain returns at once, unless this process was started as an executor. Then it serves its driver,
// and exits.
func ExecutorMain() {
	if len(os.Args) < 2 || os.Args[1] != executorRole {
		return
	}
	if err := runExecutor(os.Args[2:]); err != nil {
		fmt.Fprintln(os.Stderr, "executor:", err)
		os.Exit(1)
	}
	os.Exit(0)
}

func runExecutor(args []string) error {
	registration, files := &protocol.RegisterExecutor{Functions: engine.Seal()}, map[string]string{}
	flags := flag.NewFlagSet("executor", flag.ContinueOnError)
	flags.StringVar(&registration.AppId, "app-id", "", "")
	flags.StringVar(&registration.Id, "executor-id", "", "")
	flags.Func("file", "", func(name string) (err error) {
		files[name], err = filepath.Abs(name)
		return err
	})
	amounts := map[string]string{}
	flags.Func("task-resource", "", func(pair string) error {
		name, amount, _ := strings.Cut(pair, "=")
		amounts[name] = amount
		return nil
	})
	driver, host := flags.String("driver-url", "", ""), flags.String("hostname", "", "")
	cores, taskCores, memory := flags.Int("cores", 1, ""), flags.Int("task-cores", 1, ""), flags.Int64("memory", 0, "")
	heartbeat, timeout := flags.Duration("heartbeat", 0, ""), flags.Duration("timeout", 0, "")
	if err := flags.Parse(args); err != nil {
		return err
	}
	if os.Getenv("GOMEMLIMIT") == "" {
		debug.SetMemoryLimit(max(int64(runtimeShare*float64(*memory))-int64(programSize), *memory/2))
	}
	if os.Getenv("GOMAXPROCS") == "" { // One more than its tasks can fill keeps the connections served.
		runtime.GOMAXPROCS(min(*cores+1, runtime.GOMAXPROCS(0)))
	}

	ctx := context.Background() // All ends with the process.
	slots, err := resource.Share(amounts, max(*cores / *taskCores, 1))
	if err != nil {
		return err
	}
	settings, err := conf.Load(conf.GoDriver, conf.Sources{Env: GuardEnv()})
	if err != nil {
		return err
	}
	guard, err := protocol.NewGuard(settings)
	if err != nil {
		return err
	}
	listener, err := guard.Listen(ctx, os.Getenv("SPARK_LOCAL_IP"), 0)
	if err != nil {
		return err
	}
	registration.Cores = int32(min(*cores, len(slots)**taskCores))
	registration.Address = net.JoinHostPort(strings.Trim(*host, "[]"), fmt.Sprint(protocol.Port(listener)))
	blocks := &engine.Blocks{}
	go protocol.Accept(ctx, listener, protocol.MaxConnections, func(conn *protocol.Conn) {
		_ = guard.Serve(conn, func(stream *protocol.Stream) {
			if request, _ := stream.Recv(); request != nil {
				if request, ok := request.(*protocol.GetBlocks); ok {
					blocks.Serve(stream, request)
				}
			}
		})
	})

	session, err := guard.Dial(ctx, *driver)
	if err != nil {
		return fmt.Errorf("cannot reach the driver: %w", err)
	}
	stream, err := session.Request(registration)
	if err != nil {
		return err
	}
	var sending sync.Mutex
	executor := engine.New(engine.Config{
		Slots: slots, Memory: conf.Size(*memory), Files: files, Blocks: blocks,
		Dirs: filepath.SplitList(os.Getenv("SPARK_EXECUTOR_DIRS")),
		Send: func(message proto.Message) error {
			sending.Lock()
			defer sending.Unlock()
			return stream.Send(message)
		},
		Get: func(ctx context.Context, address string, request *protocol.GetBlocks) (io.ReadCloser, error) {
			if address == registration.Address {
				return blocks.Open(request)
			}
			return getBlocks(ctx, guard, cmp.Or(address, *driver), request, *timeout)
		},
	})
	go executor.Run(ctx)
	go func() {
		for ticks := time.Tick(*heartbeat); executor.Send(&protocol.Heartbeat{MemoryBytes: engine.MemoryInUse()}) == nil; {
			<-ticks
		}
	}()
	for message, err := stream.Recv(); err == nil; message, err = stream.Recv() {
		executor.Handle(message)
	}
	return nil // X3
}

// GuardEnv returns the variables that say who may connect. A Go program takes no other setting from its environment.
func GuardEnv() conf.Env {
	env := conf.Env{}
	for _, name := range slices.Concat(conf.Secret.Env, conf.TrustedNetworks.Env) {
		env[name] = os.Getenv(name)
	}
	return env
}

// getBlocks uses a connection of its own, so that one transfer never holds up another, or a heartbeat.
func getBlocks(ctx context.Context, guard protocol.Guard, address string, request *protocol.GetBlocks, patience time.Duration) (io.ReadCloser, error) {
	session, err := guard.Dial(ctx, address)
	if err != nil {
		return nil, err
	}
	stream, err := session.Request(request)
	if err != nil {
		session.Close()
		return nil, err
	}
	return transfer{stream.Reader(patience), session, context.AfterFunc(ctx, func() { session.Close() })}, nil
}

type transfer struct {
	io.Reader
	session *protocol.Session
	stop    func() bool
}

func (t transfer) Close() error {
	t.stop()
	return t.session.Close()
}
