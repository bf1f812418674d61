# The container image, built with buildah. `docker build .` gives the same one.
#
# make image                       pulls its base images and installs DuckDB's extensions
# make test-image                  also runs every command in it, as the platform would
# make test-image OFFLINE=1        needs no registry and no MotherDuck: run it as root on Debian

IMAGE ?= $(shell sed -n 's/^ *dockerRepository: //p' metadata.yaml):$(VERSION)

.PHONY: image test-image base-images

ifdef OFFLINE
image test-image base-images: export STORAGE_DRIVER := vfs
image test-image base-images: export BUILDAH_ISOLATION := chroot
image: base-images
IMAGE_ARGUMENTS := --pull-never \
	--build-arg BUILD_IMAGE=localhost/destination-motherduck-base:build \
	--build-arg RUNTIME_IMAGE=localhost/destination-motherduck-base:runtime \
	--build-arg EXTENSIONS=
endif

image:
	buildah build $(IMAGE_ARGUMENTS) --tag $(IMAGE) .

test-image: image query-example
	integration_tests/shipping/image.sh $(IMAGE) $(QUERY)

base-images:
	scripts/make-base-images.sh localhost/destination-motherduck-base
