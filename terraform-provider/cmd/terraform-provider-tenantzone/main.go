// Command terraform-provider-tenantzone is Tenantzone's provider for OpenTofu and Terraform, which start it themselves.
package main

import (
	"context"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/hashicorp/terraform-plugin-framework/providerserver"

	"github.com/tenantzone/tenantzone/terraform-provider/internal/provider"
)

// version is set when a release is built.
var version = "v0.2.0"

func main() {
	quietenFramework()
	p := provider.New(version)
	err := providerserver.Serve(context.Background(), p.Itself, providerserver.ServeOpts{Address: provider.Address})
	p.Close()
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

// quietenFramework turns the framework's log off unless a user has asked for one. Otherwise it writes dozens of lines for each
// call, which OpenTofu parses and drops, and which take much of the time of a large plan.
func quietenFramework() {
	isLogSetting := func(entry string) bool { return strings.HasPrefix(entry, "TF_LOG") }
	if slices.ContainsFunc(os.Environ(), isLogSetting) {
		return
	}
	for _, name := range []string{"TF_LOG_SDK", "TF_LOG_SDK_PROTO", "TF_LOG_SDK_FRAMEWORK"} {
		_ = os.Setenv(name, "off") // If this fails, a plan is only slower.
	}
}
