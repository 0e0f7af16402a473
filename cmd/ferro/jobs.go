package main

import (
	"context"
	"errors"
	"fmt"
	"os"

	"github.com/urfave/cli/v2"

	"github.com/ferro-launch/ferro/conf"
	"github.com/ferro-launch/ferro/protocol"
)

const defaultMaster = "spark://127.0.0.1:7077"

var jsonFlag = &cli.BoolFlag{Name: "json", Usage: "Print JSON, for scripts.", DisableDefaultText: true}

// clientCommand completes a command that asks a master about at most one id, which it may require.
func clientCommand(command *cli.Command, least int, action func(*cli.Context, protocol.Client, string) error) *cli.Command {
	command.Flags = append(command.Flags, propertiesFlag,
		&cli.StringFlag{Name: "master", Usage: "Ask the master at `URL`.", DefaultText: "spark.master if that is a spark:// URL, else " + defaultMaster})
	command.Action = func(c *cli.Context) error {
		if err := wantArgs(c, least, 1); err != nil {
			return err
		} else if c.Args().Present() && c.Args().First() == "" {
			return errors.New("the id is empty: `ferro status` lists the ids")
		}
		client, err := newClient(c)
		if err != nil {
			return err
		}
		return action(c, client, c.Args().First())
	}
	return command
}

func newClient(c *cli.Context) (protocol.Client, error) {
	site, err := loadSite(c, conf.Submit, false)
	if err != nil {
		return protocol.Client{}, err
	}
	addresses := conf.MasterAddress.Get(site.Conf).Addresses
	if c.IsSet("master") {
		addresses, err = masterAddresses(c.String("master"))
	} else if addresses == nil {
		addresses, err = masterAddresses(defaultMaster)
	}
	client, unfit := protocol.NewClient(site.Conf, addresses)
	client.Unchecked = true
	return client, errors.Join(err, unfit)
}

func stillTrying(err error) { console.Say("still trying: %v", err) }

func sayNotice(notice *protocol.Notice) { console.Say("%s: %s", notice.Id, notice.Text) }

var logsCommand = clientCommand(&cli.Command{
	Name: "logs", Usage: "print the stdout and stderr of a submission's driver, or of an application's executors", ArgsUsage: "ID",
	Flags: []cli.Flag{
		&cli.BoolFlag{Name: "follow", Aliases: []string{"f"}, Usage: "Go on until it has ended.", DisableDefaultText: true},
		&cli.IntFlag{Name: "attempt", Aliases: []string{"executor"}, Usage: "Print only attempt or executor `N`.", DefaultText: "each in turn"},
		&cli.Int64Flag{Name: "tail", Usage: "Start `BYTES` from the end of each log.", DefaultText: "the whole"},
	},
}, 1, func(c *cli.Context, client protocol.Client, id string) error {
	found := !c.IsSet("attempt")
	follower := protocol.Follower{Client: client, ID: id, Noticed: sayNotice, Stdout: os.Stdout, Stderr: os.Stderr, Tail: max(c.Int64("tail"), 0)}
	if !found {
		follower.Only = func(attempt *protocol.Attempt) bool {
			found = found || int(attempt.Id) == c.Int("attempt")
			return int(attempt.Id) == c.Int("attempt")
		}
	}
	read := follower.Read
	if c.Bool("follow") {
		read = follower.Follow
	}
	if _, err := read(c.Context); err != nil || found {
		return err
	}
	return fmt.Errorf("%s has no log of attempt %d: `ferro status %[1]s` lists its attempts", id, c.Int("attempt"))
})

var waitCommand = clientCommand(&cli.Command{
	Name: "wait", Usage: "wait for a submission or an application to end, and exit with its code", ArgsUsage: "ID",
	Flags: []cli.Flag{jsonFlag, &cli.StringFlag{Name: "timeout", Usage: "Give up after `TIME`, with code 124. The job goes on."}},
}, 1, func(c *cli.Context, client protocol.Client, id string) error {
	timeout := protocol.Forever
	if c.IsSet("timeout") {
		var err error
		if timeout, err = conf.ParseDuration(c.String("timeout")); err != nil {
			return fmt.Errorf("--timeout is %q: %w", c.String("timeout"), err)
		}
	}
	ctx, cancel := context.WithTimeout(c.Context, timeout)
	defer cancel()
	status, err := protocol.Follower{Client: client, ID: id, Noticed: sayNotice}.Follow(ctx)
	if errors.Is(err, context.DeadlineExceeded) && ctx.Err() != nil {
		console.Say("%s has not ended after %v", id, timeout)
		return exitCode(protocol.TimedOut)
	} else if err != nil {
		return err
	}
	outcome := status.Outcome()
	if c.Bool("json") {
		err = printJSON(os.Stdout, status)
	} else if outcome.ExitCode != 0 {
		console.Say("%s: %s", id, printableLines(outcome.Reason))
	}
	return exitWith(int(outcome.ExitCode), err)
})

var killCommand = clientCommand(&cli.Command{
	Name: "kill", Usage: "kill a submission or an application", ArgsUsage: "ID", Flags: []cli.Flag{jsonFlag},
}, 1, func(c *cli.Context, client protocol.Client, id string) error {
	accepted, err := protocol.Insist[*protocol.KillAccepted](c.Context, client, stillTrying, &protocol.Kill{Id: id})
	switch {
	case err != nil:
	case c.Bool("json"):
		err = printJSON(os.Stdout, accepted)
	case accepted.Count == 0:
		fmt.Println(id, "had already ended")
	default:
		fmt.Println(id, "is being killed")
	}
	return err
})

var drainCommand = clientCommand(&cli.Command{
	Name: "drain", Usage: "give a worker no new work, and let what it runs finish", ArgsUsage: "WORKER",
	Flags: []cli.Flag{&cli.BoolFlag{Name: "undo", Usage: "Give it work again.", DisableDefaultText: true}},
}, 1, func(c *cli.Context, client protocol.Client, id string) error {
	_, err := protocol.Insist[*protocol.Ack](c.Context, client, stillTrying, &protocol.Drain{WorkerId: id, Undo: c.Bool("undo")})
	return err
})
