package route53

import (
	"context"
	"errors"
	"strings"
	"unicode"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/credentials/ec2rolecreds"
	"github.com/aws/aws-sdk-go-v2/credentials/processcreds"

	"github.com/tenantzone/tenantzone/internal/fault"
)

// refreshCredentials is free while the SDK's cache has some. It comes before a request, so that a failure to get them is not
// taken for Route 53's.
func (b *Backend) refreshCredentials(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, b.replyTimeout())
	defer cancel()
	credentials, err := b.provider.Retrieve(ctx)
	if err == nil {
		b.credentials = credentials
		return nil
	}
	// The instance's role is the SDK's last resort, so it is the provider whenever nothing else is set.
	lastResort := aws.IsCredentialsProvider(b.provider, (*ec2rolecreds.Provider)(nil))
	switch {
	case lastResort && !b.credentials.HasKeys():
		return fault.Usage("no AWS credentials were found: set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, " +
			"or AWS_PROFILE, or give this machine an IAM role")
	case errors.As(err, new(*processcreds.ProviderError)):
		// The SDK's error quotes all that the program printed, secrets included.
		return fault.Usage("the AWS profile's credential_process failed, or did not print credentials as JSON: run it by hand to see why")
	case lastResort || isBusy(err) || isAway(err):
		return fault.Unavailable("the source of the AWS credentials is away: %s", b.printable(err.Error()))
	}
	return fault.Usage("the AWS credentials cannot be used: %s: check the profile, or log in again", b.printable(err.Error()))
}

// printable makes one line of a service's text, without credentials. AWS quotes a request whose signature is wrong, and with it
// the session token.
func (b *Backend) printable(text string) string {
	const longest = 2000
	for _, secret := range []string{b.credentials.SessionToken, b.credentials.SecretAccessKey} {
		if secret != "" {
			text = strings.ReplaceAll(text, secret, "[hidden]")
		}
	}
	words := strings.FieldsFunc(text, func(r rune) bool { return r == ' ' || !unicode.IsPrint(r) })
	text = strings.Join(words, " ")
	if len(text) > longest {
		return strings.ToValidUTF8(text[:longest], "") + "..."
	}
	return text
}
