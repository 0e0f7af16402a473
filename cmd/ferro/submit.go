package main

import (
	"fmt"

	"github.com/urfave/cli/v2"

	"github.com/ferro-launch/ferro/conf"
	"github.com/ferro-launch/ferro/launcher"
	"github.com/ferro-launch/ferro/launcher/home"
	"github.com/ferro-launch/ferro/submit"
)

var submitCommand = &cli.Command{
	Name: "submit", Usage: "run an application, with spark-submit's options",
	SkipFlagParsing: true, HideHelp: true, CustomHelpTemplate: "`ferro submit --help` lists its options.\n",
	Action: func(c *cli.Context) error {
		return exitWith(submit.Main(c.Context, conf.Environ(), c.Args().Slice(), console))
	},
}

var shellCommand = &cli.Command{
	Name: "shell", Usage: "open Spark's Scala, Python or SQL shell", ArgsUsage: "[scala|python|sql] [submit's options]",
	SkipFlagParsing: true, HideHelp: true,
	Action: func(c *cli.Context) error {
		return exitWith(submit.Shell(c.Context, conf.Environ(), c.Args().Slice(), console))
	},
}

func exitWith(code int, err error) error {
	if err != nil {
		return err
	}
	return exitCode(code)
}

var homeCommand = &cli.Command{
	Name: "home", Usage: "make a SPARK_HOME whose scripts run Ferro", ArgsUsage: "DIR",
	Flags: []cli.Flag{
		&cli.StringFlag{Name: "spark-version", Usage: "link to this Spark `VERSION`, and install it if need be"},
		settingFlag("spark-home", "FOLDER", conf.SparkHome.Declaration),
	},
	Action: func(c *cli.Context) error {
		if err := wantArgs(c, 1, 1); err != nil {
			return err
		}
		site, err := loadSite(c, 0, true)
		if err != nil {
			return err
		}
		spark, err := site.LoadSpark()
		if err != nil {
			return err
		}
		dir, err := home.Make(c.Args().First(), spark)
		if err == nil {
			fmt.Printf("Spark %s now runs through Ferro for programs whose SPARK_HOME is %s\n", spark.Version, dir)
		}
		return err
	},
}

// classCommand runs one of Spark's main classes. With --list, package phaseone has answered already.
var classCommand = &cli.Command{
	Name: "class", ArgsUsage: "[--list] CLASS [ARGS...]", Hidden: true,
	SkipFlagParsing: true, HideHelp: true,
	Action: func(c *cli.Context) error {
		command, err := launcher.CommandList(c.Context, conf.Environ(), c.Args().Slice(), console.Say)
		if err != nil {
			return err
		}
		return become(command, nil)
	},
}

// envCommand runs a command after spark-env.sh, for the scripts of a home.
var envCommand = &cli.Command{
	Name: "env", ArgsUsage: "COMMAND [ARGS...]", Hidden: true,
	SkipFlagParsing: true, HideHelp: true,
	Action: func(c *cli.Context) error {
		if err := wantArgs(c, 1, c.NArg()); err != nil {
			return err
		}
		if _, err := loadSite(c, 0, false); err != nil {
			return err
		}
		return become(c.Args().Slice(), conf.Env{"SPARK_ENV_LOADED": "1"})
	},
}

var warmCommand = &cli.Command{
	Name: "warm", Usage: "build the start-up cache now, and wait for it",
	Flags: []cli.Flag{
		&cli.StringFlag{Name: "spark-version", Usage: "build it for this Spark `VERSION`, and install that if need be"},
		settingFlag("spark-home", "FOLDER", conf.SparkHome.Declaration),
		settingFlag("max-size", "SIZE", conf.StartupCacheSize.Declaration),
		&cli.BoolFlag{Name: "background", Hidden: true},
	},
	Action: func(c *cli.Context) error {
		if err := wantArgs(c, 0, 0); err != nil {
			return err
		}
		site, err := loadSite(c, conf.Submit, true)
		if err != nil {
			return err
		}
		entry, err := submit.Warm(untilStopped(c), site, c.Bool("background"), console.Say)
		if err == nil {
			fmt.Println("The start-up cache is ready in", entry.Dir)
		}
		return err
	},
}
