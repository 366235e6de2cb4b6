# Saved models applied to new people, whose scans go through the same imaging rules as the study's.

from neurofuse.planning.jobs.prediction import PredictionJob

prediction_job = PredictionJob(settings)

PREDICTION_RESULTS = [*layout.NEW_RESULTS, layout.PATIENT_PAGE_LIST]


rule apply_models:
    input:
        lambda wildcards: prediction_job.inputs(plan.new),
    output:
        layout.NEW_RESULTS,
    log:
        "logs/apply_models.log",
    conda:
        ENVIRONMENT
    resources:
        **needs(mem_mb=1500, minutes=10),
    params:
        request=request(lambda wildcards: prediction_job.request(plan.new), version=4),
    shell:
        step("apply_models")


rule patient_pages:
    input:
        layout.NEW_RESULTS,
        lambda wildcards: prediction_job.page_inputs(plan.new),
    output:
        layout.PATIENT_PAGE_LIST,
    log:
        "logs/patient_pages.log",
    conda:
        ENVIRONMENT
    resources:
        **needs(mem_mb=1500, minutes=10 + len(plan.new.scans if plan.new else ()) // 20),
    params:
        request=request(lambda wildcards: prediction_job.page_request(plan.new), version=4),
    shell:
        step("patient_pages")
