// Package route53 keeps zones at Amazon Route 53.
//
// zones.go finds a hosted zone, list.go reads it and apply.go changes it. Every request goes through request.go, which paces it
// and tries it again. spelling.go turns names and values from a zone file's form into the service's, and back.
package route53

import (
	"context"
	"math"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/config"
	sdk "github.com/aws/aws-sdk-go-v2/service/route53"
	"github.com/aws/smithy-go/logging"
	"github.com/miekg/dns"
	"golang.org/x/time/rate"

	"github.com/tenantzone/tenantzone/internal/backend"
	"github.com/tenantzone/tenantzone/internal/fault"
)

// Route 53 is global, and a region only chooses the partition. This one is in the ordinary partition.
const defaultRegion = "us-east-1"

var writableTypes = []uint16{
	dns.TypeA, dns.TypeAAAA, dns.TypeCAA, dns.TypeCNAME, dns.TypeDS, dns.TypeHTTPS, dns.TypeMX, dns.TypeNAPTR, dns.TypeNS,
	dns.TypePTR, dns.TypeSPF, dns.TypeSRV, dns.TypeSSHFP, dns.TypeSVCB, dns.TypeTLSA, dns.TypeTXT,
}

// Options are the settings that the SDK does not find for itself.
type Options struct {
	// Patience is how long a request is tried again while the service is away or busy.
	Patience time.Duration
	// Progress, if it is not nil, gets a line for each request that has to wait.
	Progress func(line string)
	// ZoneIDs choose among hosted zones that share a name.
	ZoneIDs []string
}

// client has the three calls that are used. Were the SDK's client itself a field, the linker would keep all its calls, since
// tenantctl's templates could reach them by reflection.
type client struct {
	ListHostedZones          call[sdk.ListHostedZonesInput, sdk.ListHostedZonesOutput]
	ListResourceRecordSets   call[sdk.ListResourceRecordSetsInput, sdk.ListResourceRecordSetsOutput]
	ChangeResourceRecordSets call[sdk.ChangeResourceRecordSetsInput, sdk.ChangeResourceRecordSetsOutput]
}

type call[Input, Output any] func(context.Context, *Input, ...func(*sdk.Options)) (*Output, error)

// Backend is the hosted zones of one AWS account.
type Backend struct {
	options Options
	client  client
	pace    *rate.Limiter
	// notBefore is the end of the pause that the latest reply asked for. It also holds for a caller that does its own retries.
	notBefore time.Time

	provider aws.CredentialsProvider
	// credentials are the latest that the provider gave. They are kept so that an error can be cleared of them.
	credentials aws.Credentials

	// zones has the account's hosted zones by name, as they were at zonesRead.
	zones     map[string][]hostedZone
	zonesRead time.Time
	// listed has the sets of each hosted zone's latest listing, by the zone's ID.
	listed map[string]map[setKey]listedSet
}

var _ backend.Backend = (*Backend)(nil)

// New finds credentials where the AWS CLI does. It sends Route 53 no request.
func New(ctx context.Context, options Options) (*Backend, error) {
	settings, err := config.LoadDefaultConfig(ctx, config.WithDefaultRegion(defaultRegion), config.WithLogger(logging.Nop{}))
	if err != nil {
		return nil, fault.Usage("the AWS settings: %w: check the AWS_ variables, and the files in ~/.aws", err)
	}
	b := fromConfig(settings, options)
	err = b.retry(ctx, func() error { return b.refreshCredentials(ctx) })
	if err != nil {
		return nil, err
	}
	return b, nil
}

func fromConfig(settings aws.Config, options Options) *Backend {
	// The SDK's own retries would not be paced, and would hide that a change was sent twice.
	tryOnce := func(o *sdk.Options) {
		o.Retryer = aws.NopRetryer{}
		o.RetryMaxAttempts = 0
	}
	whole := sdk.NewFromConfig(settings, tryOnce)
	return &Backend{
		options:  options,
		client:   client{whole.ListHostedZones, whole.ListResourceRecordSets, whole.ChangeResourceRecordSets},
		pace:     rate.NewLimiter(requestsPerSecond, 1),
		provider: settings.Credentials,
		listed:   map[string]map[setKey]listedSet{},
	}
}

// Rules implements backend.Backend. It does not promise Atomic, since a group that is larger than a batch is split.
func (b *Backend) Rules() backend.Rules {
	return backend.Rules{Types: writableTypes, MaxTTL: math.MaxInt32}
}
