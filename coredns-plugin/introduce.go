package tenantzone

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"os"
	"runtime/debug"
	"strings"

	"github.com/tenantzone/tenantzone/api/feed"
)

// Version is what the server tells the engine of its release. A main function may set it. Otherwise it is that of this
// module in the build.
var Version string

// introduce names the server after its host and its data_dir, so that it keeps its name when the data is lost.
func introduce(dataDir string) feed.Server {
	host, _ := os.Hostname() // the hash alone is still a name
	hash := sha256.Sum256([]byte(dataDir))
	return feed.Server{Name: fmt.Sprintf("%s-%x", host, hash[:3]), Release: cmp.Or(Version, moduleVersion())}
}

func moduleVersion() string {
	if build, ok := debug.ReadBuildInfo(); ok {
		for _, module := range build.Deps {
			if strings.HasPrefix(module.Path, "github.com/tenantzone/tenantzone") {
				return module.Version
			}
		}
	}
	return "unknown"
}
