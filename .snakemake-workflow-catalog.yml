usage:
  software-stack-deployment:
    conda: true
    apptainer: true
    apptainer+conda: false
  report: true
