name: statewalk
description: Fuzzes the change of a pull request, or on any other event renews the baseline
inputs:
  time:
    description: How long to fuzz. The default is 5m for a pull request, and otherwise 1h.
    default: ''
  sarif:
    description: Whether to upload the findings to code scanning, which needs `security-events` to be `write`
    default: 'true'
  name:
    description: Tells the baselines and the results of several jobs apart
    default: statewalk
runs:
  using: composite
  steps:
    - name: Install clang
      id: tool
      shell: bash
      run: |
        cd "$GITHUB_ACTION_PATH/.."
        scripts/setup
        sources=$(find Cargo.* crates -type f -print0 | sort -z | xargs -0 sha256sum | sha256sum)
        echo "key=statewalk-tool-${ImageOS:-linux}-${sources%% *}" >>"$GITHUB_OUTPUT"
        echo "$RUNNER_TEMP/statewalk-tool/bin" >>"$GITHUB_PATH"
    - id: built
      uses: actions/cache/restore@v4
      with:
        path: ${{ runner.temp }}/statewalk-tool
        key: ${{ steps.tool.outputs.key }}
    - name: Build statewalk
      if: steps.built.outputs.cache-hit != 'true'
      shell: bash
      run: |
        PATH=$PATH:$HOME/.cargo/bin
        cd "$GITHUB_ACTION_PATH/.."
        cargo install --locked --path crates/statewalk --root "$RUNNER_TEMP/statewalk-tool"
    - if: steps.built.outputs.cache-hit != 'true'
      uses: actions/cache/save@v4
      with:
        path: ${{ runner.temp }}/statewalk-tool
        key: ${{ steps.tool.outputs.key }}
    - uses: actions/cache/restore@v4
      with:
        path: statewalk-baseline
        key: ${{ inputs.name }}-baseline-${{ github.run_id }}-${{ github.run_attempt }}
        restore-keys: ${{ inputs.name }}-baseline-
    - name: Fuzz
      id: fuzz
      shell: bash
      env:
        BASE: ${{ github.event.pull_request.base.sha }}
        STATEWALK_TIME: ${{ inputs.time }}
      run: |
        mode=(nightly)
        [[ -z $BASE ]] || mode=(pull-request "$BASE")
        status=0
        "$GITHUB_ACTION_PATH/fuzz" "${mode[@]}" || status=$?
        echo "status=$status" >>"$GITHUB_OUTPUT"
        [[ $status -le 1 ]]
    - if: ${{ !github.event.pull_request }}
      uses: actions/cache/save@v4
      with:
        path: statewalk-baseline
        key: ${{ inputs.name }}-baseline-${{ github.run_id }}-${{ github.run_attempt }}
    - uses: actions/upload-artifact@v4
      with:
        name: ${{ inputs.name }}-results
        path: |
          statewalk-results
          !statewalk-results/campaign/corpus
    - if: inputs.sarif == 'true'
      uses: github/codeql-action/upload-sarif@v4
      with:
        sarif_file: statewalk-results/findings.sarif
        category: ${{ inputs.name }}
    - name: Fail on a new finding
      if: steps.fuzz.outputs.status == '1'
      shell: bash
      run: |
        echo "::error::statewalk has a new finding; see this job's summary"
        exit 1
