package main

import (
	"fmt"
	"os"

	"github.com/urfave/cli/v2"

	"github.com/ferro-launch/ferro/conf"
	"github.com/ferro-launch/ferro/internal/self"
	"github.com/ferro-launch/ferro/launcher"
)

// A setting is a flag that gives a value to one of conf's settings.
type setting struct {
	*cli.StringFlag
	key string
}

func settingFlag(name, arg string, d conf.Declaration, aliases ...string) cli.Flag {
	usage := fmt.Sprintf("%s Sets %s to `%s`.", d.Doc, d.Key, arg)
	return setting{&cli.StringFlag{Name: name, Aliases: aliases, Usage: usage, DefaultText: d.Default}, d.Key}
}

var propertiesFlag = &cli.StringFlag{Name: "properties-file", Usage: "Read `FILE` in place of spark-defaults.conf."}

// loadSite loads the settings of a command other than submit.
func loadSite(c *cli.Context, role conf.Role, searchSpark bool) (*launcher.Site, error) {
	sources := conf.Sources{Env: conf.Environ(), PropertiesFile: c.String(propertiesFlag.Name)}
	for _, flag := range c.Command.Flags {
		if s, ok := flag.(setting); ok && c.IsSet(s.Name) {
			sources.Flags = append(sources.Flags, conf.Value{Key: s.key, Text: c.String(s.Name), Layer: conf.Flag, Origin: "--" + s.Name})
		}
	}
	site, err := launcher.LoadSite(c.Context, launcher.Request{
		Role: role, Sources: sources, SparkVersion: c.String("spark-version"), SearchSpark: searchSpark,
		Command: append([]string{self.Path()}, os.Args[1:]...), Progress: console.Say,
	})
	if err != nil {
		return nil, err
	}
	for _, warning := range site.Conf.Warnings {
		console.Say("warning: %s", warning)
	}
	return site, nil
}
