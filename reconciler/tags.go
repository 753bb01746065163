package reconciler

import (
	"fmt"

	apivalidation "k8s.io/apimachinery/pkg/api/validation"
	metavalidation "k8s.io/apimachinery/pkg/apis/meta/v1/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/headway/headway/internal/commit"
	"github.com/headway/headway/retry"
)

// SetLabel has the pass save a label on the object, no later than the success of the step
// that calls it. The error is terminal, and is for a key or a value that no label can have.
func (p *Pass) SetLabel(key, value string) error {
	problems := metavalidation.ValidateLabels(map[string]string{key: value}, field.NewPath("labels"))
	return p.tag(commit.Tags{Labels: map[string]*string{key: &value}}, problems)
}

// SetAnnotation is [Pass.SetLabel] for an annotation.
func (p *Pass) SetAnnotation(key, value string) error {
	problems := apivalidation.ValidateAnnotations(map[string]string{key: value}, field.NewPath("annotations"))
	return p.tag(commit.Tags{Annotations: map[string]*string{key: &value}}, problems)
}

func (p *Pass) tag(tags commit.Tags, problems field.ErrorList) error {
	if len(problems) > 0 {
		return retry.Terminal(fmt.Errorf("the metadata cannot be set: %w", problems[0]), retry.Reason("InvalidMetadata"))
	}
	p.mutex.Lock()
	defer p.mutex.Unlock()
	p.tags = p.tags.With(tags)
	return nil
}
