package tenantzone

import (
	golog "log"
	"strings"

	clog "github.com/coredns/coredns/plugin/pkg/log"
)

var log = logger{clog.NewWithPlugin(pluginName)}

// logger implements serverlog.Logger.
type logger struct{ clog.P }

// InfoLines makes one write where the format lets it: a write for each update would be a tenth of its cost.
func (l logger) InfoLines(lines []string) {
	if !clog.IsJSON() && golog.Flags() == 0 && golog.Prefix() == "" {
		l.Info(strings.Join(lines, "\n[INFO] plugin/"+pluginName+": "))
		return
	}
	for _, line := range lines {
		l.Info(line)
	}
}
