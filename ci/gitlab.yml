# Include this in .gitlab-ci.yml, set the variable STATEWALK_URL to the repository that has statewalk,
# and add a nightly schedule for the default branch.
.statewalk:
  image: rust:1-bookworm
  timeout: 2h
  variables:
    GIT_DEPTH: '0'
    STATEWALK_REF: main
  before_script:
    - git clone --quiet --depth 1 --branch "$STATEWALK_REF" "$STATEWALK_URL" /opt/statewalk
    - /opt/statewalk/scripts/setup
    - tool=$PWD/.statewalk-tool/$(git -C /opt/statewalk rev-parse HEAD)
    - |
      if [ ! -d "$tool" ]; then
        rm -rf .statewalk-tool
        (cd /opt/statewalk && cargo install --locked --path crates/statewalk --root "$tool")
      fi
    - export PATH="$tool/bin:$PATH"
  artifacts:
    when: always
    access: developer
    paths: [statewalk-results]
    exclude: ['statewalk-results/campaign/corpus/**/*']
    reports:
      junit: statewalk-results/junit.xml

fuzz-merge-request:
  extends: .statewalk
  rules:
    - if: $CI_PIPELINE_SOURCE == "merge_request_event"
  cache:
    - key: statewalk-tool
      paths: [.statewalk-tool]
      when: always
    - key: statewalk-baseline
      paths: [statewalk-baseline]
      unprotect: true
      policy: pull
  script:
    - /opt/statewalk/ci/fuzz pull-request "$CI_MERGE_REQUEST_DIFF_BASE_SHA"

fuzz-nightly:
  extends: .statewalk
  rules:
    - if: $CI_PIPELINE_SOURCE == "schedule"
  cache:
    - key: statewalk-tool
      paths: [.statewalk-tool]
      when: always
    - key: statewalk-baseline
      paths: [statewalk-baseline]
      unprotect: true
      when: always
  script:
    - /opt/statewalk/ci/fuzz nightly
