# The page of group results, and the page of overlays. report() marks what `snakemake --report` shows.

from neurofuse.planning.jobs.pages import page_inputs, page_request, review_request

HAS_SCANS = bool(plan.study.manifest.scans)
REPORT_CATEGORY = "Results (simulated data)" if plan.simulated else "Results"
REPORT_FIGURES = report(
    directory(layout.FIGURES_FOR_SNAKEMAKE),
    patterns=["{analysis}/{figure}.svg"],
    category=REPORT_CATEGORY,
    subcategory="{analysis}",
    labels={"figure": "{figure}"},
)


report: "../report/workflow.rst"


rule report_page:
    input:
        page_inputs(settings, HAS_SCANS),
        plan.study.pet_tables,
    output:
        report(layout.REPORT_PAGE, category=REPORT_CATEGORY, subcategory="Report", labels={"page": "Report"}),
        [REPORT_FIGURES] if settings.analyses else [],
    log:
        "logs/report_page.log",
    conda:
        ENVIRONMENT
    resources:
        **needs(mem_mb=1000, minutes=10),
    params:
        request=request(lambda wildcards: page_request(settings, HAS_SCANS), version=3),
    shell:
        step("pages.report_page")


rule qc_page:
    input:
        COHORT + layout.SCAN_QC,
        lambda wildcards: plan.cohorts[wildcards.cohort].overlays,
    output:
        COHORT + layout.QC_PAGE,
    log:
        "logs/{cohort}qc_page.log",
    conda:
        ENVIRONMENT
    resources:
        **needs(mem_mb=1000, minutes=15),
    params:
        request=request(lambda wildcards: review_request(plan, wildcards.cohort), version=3),
    shell:
        step("pages.qc_page")
